"""The data sets of thesis chapter 5, read from their publishers' files. See docs/datasets.md."""
