"""Running one step: its lock, its device, its log and the warm process."""
