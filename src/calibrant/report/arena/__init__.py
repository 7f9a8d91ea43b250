"""The leaderboard of any study that has several sets of logits."""
