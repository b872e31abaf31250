"""Scores a language model on data that it never learns."""
