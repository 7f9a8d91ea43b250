"""The parts of `auto`. Each gives its own out-of-sample predictions, so none is fitted twice."""
