"""Checks that a method can go on from a saved state."""

from dataclasses import replace
from pathlib import Path

from cl_core.config.buffer import BufferSettings
from cl_core.config.resolve import Method
from cl_core.config.text import CUTS, Backbone, Latent
from cl_core.config.vision import Network
from cl_core.data.models import folder_digest
from cl_core.errors import UserError
from cl_core.store.saved import SavedState

FIXED = {
    "learner",
    "objective",
    *(Backbone.model_fields.keys() - {"backbone", "task_prompts", "dropout"} - CUTS),
    *(Network.settable().keys() - {"head_scale"}),
    "buffer_size",
    "buffer_per_class",
    "peft_rank",
    "peft_scale",
    "latent_size",
    "latent_scale",
    "sentence_prompt",
}
"""The shared settings that shape the saved weights, or what they mean."""
LATENT_FORM = ("latent_size", "latent_scale", "kl_per_token", "kl_free_nats", "kl_free_leak", "bag_of_words_weight")


def with_saved_latent(method: Method, saved: SavedState | None) -> Method:
    """A VAE goes on in the form that it was saved in, which need not be the recipe's. What the user wrote wins."""
    if not saved or Latent not in method:
        return method
    before = Latent(**{name: x for name, x in saved.state.settings.items() if name in LATENT_FORM})
    kept = {name: getattr(before, name) for name in LATENT_FORM if name not in method.given}
    return replace(method, groups=method.groups | {Latent.group: method[Latent].model_copy(update=kept)})


def with_saved_offers(method: Method, saved: SavedState | None) -> Method:
    """A reservoir that has counted every epoch's offers goes on so, or new examples would hardly get in."""
    if not saved or BufferSettings not in method or "buffer_offers" in method.given:
        return method
    before = saved.state.settings
    first_epochs = before.get("first_epochs") or round(before.get("epochs", 1) * before.get("first_epochs_factor", 1))
    if max(first_epochs, before.get("epochs", 1)) == 1:
        return method
    kept = {"buffer_offers": before.get("buffer_offers", BufferSettings().buffer_offers)}
    return replace(method, groups=method.groups | {"buffer": method[BufferSettings].model_copy(update=kept)})


def check_continuation(saved: SavedState, method: Method) -> None:
    if any(chosen.part.old_data != "none" for chosen in method.parts.values()) or saved.state.needs_old_data:
        raise UserError("`continue_from` cannot serve a method that needs the old tasks' data. Choose another.")
    before, now = saved.state.settings, method.flat()
    # Of a plug-in's settings, any may shape its weights.
    own = {
        name
        for role in ("learner", "objective")
        if (chosen := method.parts.get(role))
        for name, item in chosen.part.declares.items()
        if (bool(chosen.part.code) and item.read_from == "first_task" if item.fixed is None else item.fixed)
    }
    # A state keeps only the last name of an encoder's folder.
    if before.get("encoder") == f"hf:{Path(now.get('encoder', '').removeprefix('hf:')).name}":
        now["encoder"] = before["encoder"]
    changed = [name for name in now if name in FIXED | own and before.get(name, now[name]) != now[name]]
    if bool(before.get("bag_of_words_weight")) != bool(now.get("bag_of_words_weight")):
        changed.append("bag_of_words_weight")
    learned, prompts = saved.state.history.tasks, before.get("task_prompts", {})
    if any(task in learned and prompt != prompts.get(task) for task, prompt in now.get("task_prompts", {}).items()):
        changed.append("task_prompts")
    if "backbone" in now and not _is_same_backbone(saved, now["backbone"]):
        changed.append("backbone")
    if name := next(iter(changed), None):
        raise UserError(
            f"`{name}` cannot change in the middle of a run. It is {now.get(name)!r} here, and {before.get(name)!r} in "
            f"{saved.folder}. Set it to that."
        )


def _is_same_backbone(saved: SavedState, name: str) -> bool:
    """The state holds the model, so a folder that is named need not exist."""
    if saved.backbone and (folder := Path(name).expanduser()).is_dir():
        return folder_digest(folder.absolute()) == folder_digest(saved.backbone)
    return saved.state.settings["backbone"] in (name, Path(name).name)
