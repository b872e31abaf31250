"""Decides what counts as training data in all that `pack`, `save` and `forget` let through."""
