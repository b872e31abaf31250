"""Plans text runs."""
