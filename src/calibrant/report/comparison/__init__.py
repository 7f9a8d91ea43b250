"""What `score`, `compare` and `gp` print and write."""
