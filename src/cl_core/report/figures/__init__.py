"""Figures of a study and of single runs."""
