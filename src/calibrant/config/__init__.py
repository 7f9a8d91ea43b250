"""What users write in YAML, and the settings that the thesis chose."""
