"""Networks that make images from an encoder."""
