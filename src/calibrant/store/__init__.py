"""Every file that a study writes: where it goes, its format, and how it is written whole."""
