"""The shipped classifiers. Each is fitted to the stored statistics, or to features."""
