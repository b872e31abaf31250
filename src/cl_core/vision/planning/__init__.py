"""Plans vision runs."""
