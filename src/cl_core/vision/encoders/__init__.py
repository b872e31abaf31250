"""The networks from images to features."""
