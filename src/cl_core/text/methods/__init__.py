"""Text methods, one file each. config/methods.yaml registers them."""
