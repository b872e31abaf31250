"""Checks that a method can go on from a saved state."""

from cl_core.config.buffer import BufferSettings
from cl_core.config.resolve import Method
from cl_core.errors import UserError
from cl_core.plan.family import Planner
from cl_core.store.saved import SavedState


def with_saved_offers(method: Method, saved: SavedState | None) -> Method:
    """A reservoir that has counted every epoch's offers goes on so, or new examples would hardly get in."""
    if not saved or BufferSettings not in method or "buffer_offers" in method.given:
        return method
    before = saved.state.settings
    first_epochs = before.get("first_epochs") or round(before.get("epochs", 1) * before.get("first_epochs_factor", 1))
    if max(first_epochs, before.get("epochs", 1)) == 1:
        return method
    kept = {"buffer_offers": before.get("buffer_offers", BufferSettings().buffer_offers)}
    return method.having(method[BufferSettings].model_copy(update=kept))


def check_continuation(saved: SavedState, method: Method, role: str, planner: Planner) -> None:
    if any(chosen.part.old_data != "none" for chosen in method.parts.values()) or saved.state.needs_old_data:
        raise UserError(
            "`continue_from` cannot be used with a method that needs the old tasks' data. Choose another method."
        )
    part = method.parts[role].part
    # Of a plug-in's settings, any may shape its weights.
    own = (
        name
        for name, item in part.declares.items()
        if (bool(part.code) and item.read_from == "first_task" if item.fixed is None else item.fixed)
    )
    fixed = {role, "buffer_size", *planner.fixed_settings, *own}
    for name, value in method.flat().items():
        if name in fixed and not planner.is_as_saved(saved, name, value):
            raise UserError(
                f"`{name}` cannot change in the middle of a run. It is {value!r} here, and "
                f"{saved.state.settings.get(name)!r} in {saved.folder}. Set it to that."
            )
