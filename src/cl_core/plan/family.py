"""What planning asks of a family."""

from typing import Any

from cl_core.config.resolve import Method, Resolver
from cl_core.config.schema import Study
from cl_core.plan.grid import Grid
from cl_core.plan.model import MethodSummary, Plan, Run
from cl_core.store.saved import SavedState


class Planner:
    """One is made for each plan, so it may remember the data that it has read."""

    fixed_settings: frozenset[str] = frozenset()
    """Those that shape a saved state's weights, or what they mean."""

    def __init__(self, plan: Plan, resolver: Resolver) -> None:
        self.plan, self.resolver = plan, resolver

    def runs(self, grid: Grid) -> list[Run]:
        """One for each order, method and seed. Their steps are added to the plan."""
        raise NotImplementedError

    def implied_settings(self, study: Study) -> dict[str, Any]:
        """They lie below the study's own."""
        return {}

    def adjusted(self, method: Method, saved: SavedState | None) -> Method:
        """With what its model or a saved state decides."""
        return method

    def without_effect(self, method: Method) -> set[str]:
        """The settings that its model or its parts leave unread. Each group knows those that it turns off itself."""
        return set()

    def is_as_saved(self, saved: SavedState, name: str, value: Any) -> bool:
        """Of a setting that cannot change. A state that is older than `peft_layers` adapted all layers."""
        return bool(({"peft_layers": "all"} | saved.state.settings).get(name, value) == value)

    def default_groups(self, study: Study) -> dict[str, list[str]]:
        """The orders that are averaged together, unless the study says which."""
        return {order: [order] for order in study.orders}

    def is_as_shipped(self, study: Study, order: Any) -> bool:
        """Whether the study runs a shipped order on the shipped data, as a paper did."""
        return False

    def completed(self, summary: MethodSummary, method: Method) -> MethodSummary:
        return summary
