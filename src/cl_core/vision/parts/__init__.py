"""What several shipped methods share."""
