"""What any long computation needs: progress, checkpoints, memory limits and safe text."""
