"""Weights & Biases and MLflow."""
