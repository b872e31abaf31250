"""Classifiers that are fitted after each task, in a step of their own."""
