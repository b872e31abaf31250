"""Continual learning of text tasks with a causal language model."""
