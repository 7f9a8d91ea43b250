"""What the models in torch share: seeds, steps, resuming and Bayesian layers."""
