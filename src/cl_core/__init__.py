"""Continual-learning studies for text and images."""

from cl_core import moved

moved.keep_importable()
