"""Generates text."""
