"""Validated configuration, expanded into runs and batched into jobs. Nothing here imports torch."""
