"""The thesis's tables and figures, and the verdicts on its claims."""
