"""Draws and lays out the batches of a stage."""
