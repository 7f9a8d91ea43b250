"""A classifier's outputs from a user's file, and which of their rows do what."""
