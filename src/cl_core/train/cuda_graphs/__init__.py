"""Captures a step as a CUDA graph, launches it, and checks the launches."""
