"""A study's tables, figures and report."""
