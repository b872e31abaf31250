"""The cases of benchmarks/run.py, and the plain versions that they are timed against."""
