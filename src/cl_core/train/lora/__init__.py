"""Low-rank adapters for text and images."""
