"""Fitting and scoring, the same for a study and for a command."""
