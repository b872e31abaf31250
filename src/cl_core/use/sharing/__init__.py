"""Packs a study for a reviewer, and takes in a colleague's steps."""
