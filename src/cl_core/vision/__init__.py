"""Class-incremental learning of images."""
