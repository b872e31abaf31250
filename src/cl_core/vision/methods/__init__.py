"""Encoder objectives, one file each. config/methods.yaml registers them."""
