"""The one training loop, and what makes it fast and repeatable."""
