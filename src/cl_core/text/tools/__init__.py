"""What the commands do with text runs and their data."""
