"""All that cl-core knows of format 1. Everything else opens stores, saved states and run folders through this."""

from cl_core.migrate.folders import current_view, open_state
from cl_core.migrate.gone_tasks import known_inputs
from cl_core.migrate.stores import convert_all, knowing, open_store, overlaid, overlay_of

__all__ = [
    "convert_all",
    "current_view",
    "knowing",
    "known_inputs",
    "open_state",
    "open_store",
    "overlaid",
    "overlay_of",
]
