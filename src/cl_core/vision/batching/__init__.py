"""Reads, augments and keeps the images of a stage."""
