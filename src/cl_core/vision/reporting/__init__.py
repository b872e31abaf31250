"""Scores image runs, and makes the tables and figures that only they have."""
