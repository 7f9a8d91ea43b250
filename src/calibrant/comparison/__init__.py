"""Comparing calibrators on one file of a user's outputs, without a study."""
