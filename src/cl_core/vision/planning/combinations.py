"""Which parts of a vision method, and which orders, make sense together."""

from collections.abc import Iterator

from cl_core.config.resolve import Method
from cl_core.config.vision import Decoder, FirstSchedule, Generator, Network, Optimiser, Schedule
from cl_core.errors import UserError
from cl_core.vision.planning.encoders import traits_of


def covariance_powers(method: Method) -> set[float]:
    return {chosen.part.covariances for chosen in method.parts.values() if chosen.part.covariances}


def check_combination(method: Method) -> None:
    """Refuse parts that make no sense together."""
    objective, drift, classifier = (method.parts[role] for role in ("objective", "drift", "classifier"))
    if drift.name != "none":
        if "frozen" in objective.part.traits or objective.part.old_data == "joint":
            raise UserError(f"the encoder of {objective.name} trains only once, so nothing drifts. Remove `drift`.")
        if not objective.part.reads_prototypes and not classifier.part.reads_prototypes:
            raise UserError(
                f"neither the objective {objective.name} nor the classifier {classifier.name} reads prototypes, so "
                f"the drift estimator {drift.name} would change nothing. Add `classifier: nearest_mean`."
            )
    moves = drift.name != "none" and drift.part.old_data == "none"
    if len(covariance_powers(method) | ({1} if moves else set())) > 1:
        raise UserError(
            f"the classifier {classifier.name} stores covariances of the features' roots, which no other part can read "
            "or move. Use it with `drift: none` on an objective that reads none, or set `classifier: correlation`."
        )
    if "frozen" in objective.part.traits and not classifier.part.reads_prototypes:
        raise UserError("a frozen network's head knows only the first task's classes. Add `classifier: nearest_mean`.")
    if (
        Generator in method
        and method[Generator].generator_match_weight
        and "keeps_statistics" not in objective.part.traits
    ):
        raise UserError(
            f"{objective.name} does not store the statistics that `generator_match_weight` matches. Set it to 0."
        )
    network = method[Network]
    traits = traits_of(network)
    if not traits.is_transformer and (network.peft_rank or "needs_transformer" in objective.part.traits):
        raise UserError(
            f"{'`peft_rank`' if network.peft_rank else objective.name} needs a plain vision transformer, and "
            f"{network.encoder} is not one. Set `encoder` to a ViT, or take the recipe vit_b16."
        )
    if network.peft_rank and "own_adapters" in objective.part.traits:
        raise UserError(
            f"{objective.name} adapts a frozen encoder in its own way. Remove `peft_rank` from its settings."
        )
    if not traits.has_batch_norm and (Generator in method or (Decoder in method and not traits.has_layer_norm)):
        raise UserError(
            f"{network.encoder} has no BatchNorm layer, and model inversion works by matching their statistics. "
            "Choose an encoder that has them, or a method without a decoder or generator."
        )
    if traits.has_batch_norm and "untrained" not in objective.part.traits:
        _check_batch_sizes(method)
    if "untrained" in objective.part.traits and "refines_head" in classifier.part.traits:
        raise UserError(f"{objective.name} trains no head that could be aligned. Choose another `classifier`.")
    if "frozen" in objective.part.traits and "refines_head" in classifier.part.traits:
        raise UserError("a frozen network's head has no rows for later classes to align. Choose another `classifier`.")
    if covariance_powers(method) - {1} and traits_of(network).gives_negative_features:
        raise UserError(
            f"the classifier {classifier.name} takes roots of features, and {network.encoder} gives negative ones. "
            "Set `classifier: correlation`, which takes none, or choose a ResNet."
        )


def _check_batch_sizes(method: Method) -> None:
    sizes = {"batch_size": method[Optimiser].batch_size, "first_batch_size": method[FirstSchedule].first_batch_size}
    if not method[Optimiser].frozen_batch_norm and (name := next((x for x in sizes if sizes[x] == 1), None)):
        raise UserError(
            f"`{name}` is 1, and the BatchNorm layers of {method[Network].encoder} need two images to take statistics "
            "of a batch. Raise it, set `frozen_batch_norm: true`, or choose an encoder without them, such as `mlp`."
        )


def unlearned_classes(method: Method, order: str, tasks: list[list[str]], is_first: bool) -> Iterator[str]:
    """A cross-entropy over one logit is zero."""
    part = method.parts["objective"].part
    if is_first and len(tasks[0]) == 1 and part.old_data != "joint" and "untrained" not in part.traits:
        yield f"The first task of {order} has one class, from which no encoder learns anything. Start with two or more."
    if "untrained" in part.traits and not method[Network].pretrained:
        yield f"{method.base} never trains its encoder, which has random weights here. Choose a pretrained `encoder`."
    is_local = "local_cross_entropy" in part.traits and method[Schedule].cross_entropy_over == "new_classes"
    has_lone_class = any(len(task) == 1 for task in tasks[is_first:])
    cure = "Set `cross_entropy_over: all_classes`"
    if has_lone_class and "needs_two_classes" in part.traits:
        cure = "Give each task two classes or more, or choose another method"
        is_meant = "cross_entropy_over" in method.given or method.parts["classifier"].part.reads_prototypes
        if not (is_local and is_meant):
            raise UserError(
                f"{method.base} cannot learn a task of one class, as {order} has. Its cross-entropy sees only the "
                "task's images: over the new classes it is zero, and over all it teaches the network to give that "
                f"class to every image. {cure}."
            )
    if is_local and has_lone_class:
        fault = (
            f"{method.base} takes its cross-entropy over the new classes alone, so its network never learns a task of "
            f"one class, as {order} has. {cure}"
        )
        # A classifier of prototypes learns such a class all the same.
        if not method.parts["classifier"].part.reads_prototypes and "cross_entropy_over" not in method.given:
            raise UserError(f"{fault}, or `new_classes` to run it as it is.")
        yield f"{fault}."
