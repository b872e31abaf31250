"""Continual-learning studies for text and images."""
