"""Comparing calibrators or GPs on one file, and applying a saved one, without a study."""
