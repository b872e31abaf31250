"""Image sets. The planner imports this, so it stays free of torch."""
