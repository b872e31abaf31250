"""Readers and splits that both families use."""
