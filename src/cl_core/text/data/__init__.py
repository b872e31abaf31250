"""Text tasks as input and answer pairs. The planner imports this, so it stays free of torch."""
