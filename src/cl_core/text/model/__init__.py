"""Backbones, tokenizers and the sequences that they read."""
