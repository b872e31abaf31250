"""Snakemake finds a logger by the name of its package. `logger: cl-core` in profiles/default selects this one."""

from cl_core.launch.display.handler import LogHandler

__all__ = ["LogHandler"]
