"""Typed configuration. Imports neither torch nor transformers."""
