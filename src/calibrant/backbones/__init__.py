"""Networks from images (N, channels, height, width) to logits (N, K)."""
