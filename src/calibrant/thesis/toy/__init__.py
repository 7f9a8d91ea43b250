"""The thesis's 2-D toy problem (Figure 4.2), on which exact Bayes can be set beside its rivals."""
