"""Steps with hand-written gradients. Tests hold each to its plain form."""
