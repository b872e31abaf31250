"""Turns a config into steps and runs. Imports neither torch nor transformers."""
