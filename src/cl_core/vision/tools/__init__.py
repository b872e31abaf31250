"""What the commands do with image runs and their data."""
