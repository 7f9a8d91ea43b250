"""What the workflow's jobs do: the stages' computations, and the storing and reuse around them."""
