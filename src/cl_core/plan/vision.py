"""Plans a vision run: an encoder chain, and beside it the prototypes, decoders and generators."""

from functools import cache, partial

from cl_core.config.base import Settings
from cl_core.config.resolve import ChosenPart, Method
from cl_core.config.schema import Split, Study
from cl_core.config.vision import (
    Adapter,
    Augmentation,
    Decoder,
    FirstSchedule,
    Generator,
    ImageSample,
    Network,
    Optimiser,
    Schedule,
)
from cl_core.errors import UserError
from cl_core.plan.chain import Chain, label_of
from cl_core.plan.images import ImageSet
from cl_core.plan.model import Plan, Run
from cl_core.plan.weights import hub_model
from cl_core.runtime.steps import Step, make_step


class VisionChain(Chain):
    def __init__(self, plan: Plan, study: Study, method: Method, seed: int, images: ImageSet) -> None:
        super().__init__(plan, study, method, seed)
        self.objective, self.drift, self.classifier = (method.parts[x] for x in ("objective", "drift", "classifier"))
        network, sample = method[Network], method[ImageSample]
        self.images = partial(images.step, scored=study.held_out, size=network.stored_size or network.image_size)
        # Only where a part reads them, so that other methods keep their keys and their small files.
        powers = _covariance_powers(method)
        self.covariances = {"covariances": powers.pop()} if powers else {}
        self.train_images = self.images("train", limit=sample.train_per_class)

    def run(self, order: str, tasks: list[list[str]]) -> Run:
        run = Run(order, self.method.name, self.seed, {f"task{n}": task for n, task in enumerate(tasks, start=1)})
        lessons = list(enumerate(tasks, start=1))
        if self.objective.part.old_data == "joint":
            lessons = [(len(tasks), sorted(name for task in tasks for name in task))]
        if self.covariances:
            # Each step holds all classes so far, so half of them on average.
            size = 2 * sum(map(len, tasks)) * (8 * self.method[Network].width) ** 2
            self.context = self.context | {"covariance_bytes": size}
        keeps_prototypes = self.objective.part.reads_prototypes or self.classifier.part.reads_prototypes
        encoder: Step | None = None
        prototypes: Step | None = None
        seen: list[str] = []
        for number, task in lessons:
            old, old_classes, seen = encoder, seen, [*seen, *task]
            encoder = self._encoder(number, task, old, prototypes) if old else self._first_encoder(task)
            if keeps_prototypes:
                prototypes = self._prototypes(number, task, old_classes, old, encoder, prototypes)
                if self.study.prototype_error:
                    run.prototype_checks.append((number, [prototypes.id, self._class_means(seen, encoder, {}).id]))
                if number == 2 and "decoder" in prototypes.parents and self._shows_features(order):
                    parents = {"images": self.train_images, "encoder": old}
                    parents["decoder"] = self.plan.steps[prototypes.parents["decoder"]]
                    run.features = self.step("sample_features", "t1", parents=parents, task=old_classes).id
            self.score(run, number, partial(self._evaluation, task, seen, encoder, prototypes))
        return run

    def _shows_features(self, order: str) -> bool:
        figures = [figure for figure in self.study.figures.values() if figure.get("kind") == "features"]
        return self.seed == self.study.seeds[0] and any(order in (x.get("orders") or [order]) for x in figures)

    def _first_encoder(self, task: list[str]) -> Step:
        first = self.method[FirstSchedule]
        epochs = first.first_epochs or max(1, round(self.method[Schedule].epochs * first.first_epochs_factor))
        schedule = first.model_copy(update={"first_epochs": epochs, "first_epochs_factor": 1.0})
        weights = self._pretrained_weights()
        if weights:
            self.context = self.context | {"pretrained": weights.context["target"]}
        return self._train(1, task, self.for_first_task("vision", "objective"), schedule, {"weights": weights})

    def _encoder(self, number: int, task: list[str], old: Step, prototypes: Step | None) -> Step:
        if self.objective.part.frozen:
            return old
        parents = {"encoder": old, "prototypes": prototypes if self.objective.part.reads_prototypes else None}
        if Generator in self.method:
            settings = self._inverting(Generator)
            parents["generator"] = self.step(
                "train_generator", f"t{number}", settings, parents={"encoder": old}, task=number
            )
        return self._train(number, task, self.objective, self.method[Schedule], parents)

    def _train(
        self, number: int, task: list[str], objective: ChosenPart, schedule: Settings, parents: dict[str, Step | None]
    ) -> Step:
        part = objective.as_setting(first_task=number == 1)
        groups = [*self.groups(Network, Augmentation, Optimiser), schedule]
        parents = parents | {"images": self.train_images}
        label = f"{label_of(part)}-t{number}"
        return self.step("train_encoder", label, *groups, parents=parents, objective=part, task=task)

    def _prototypes(
        self, number: int, task: list[str], old_classes: list[str], old: Step | None, new: Step, stored: Step | None
    ) -> Step:
        if stored is None or self.drift.part.old_data == "replayed":
            return self._class_means([*old_classes, *task], new, self.covariances)
        parents = {"images": self.train_images, "encoder": new, "old_encoder": old, "prototypes": stored}
        if Decoder in self.method:
            # It reads only what the previous task left, so it trains beside this task's encoder.
            before = {"encoder": old, "prototypes": stored}
            parents["decoder"] = self.step(
                "train_decoder", f"t{number}", self._inverting(Decoder), parents=before, task=number
            )
        part = self.drift.as_setting()
        groups = self.groups(Adapter, Augmentation) if {"adapter", "augmentation"} & set(self.drift.part.uses) else []
        label = f"{label_of(part)}-t{number}"
        return self.step(
            "reencode_prototypes", label, *groups, parents=parents, drift=part, task=task, **self.covariances
        )

    def _inverting(self, group: type[Decoder | Generator]) -> Settings:
        """The precision enters the key as its value, so that `precision: fp32` alone gives the keys of an fp32 run."""
        settings, name = self.method[group], f"{group.group}_precision"
        follows = getattr(settings, name) == "encoder"
        return settings.model_copy(update={name: self.method[Optimiser].precision}) if follows else settings

    def _class_means(self, classes: list[str], encoder: Step, covariances: dict[str, float]) -> Step:
        parents: dict[str, Step | None] = {"images": self.train_images, "encoder": encoder}
        return self.step(
            "reencode_prototypes", f"means-of-{len(classes)}", parents=parents, task=classes, **covariances
        )

    def _evaluation(
        self, task: list[str], seen: list[str], encoder: Step, prototypes: Step | None, split: Split
    ) -> Step:
        part = self.classifier.as_setting()
        label = f"{label_of(part)}-{len(seen)}-classes"
        parents = {"encoder": encoder, "prototypes": prototypes if self.classifier.part.reads_prototypes else None}
        if self.classifier.part.fitted:
            inputs = parents | {"images": self.train_images}
            parents["classifier"] = self.step("fit_classifier", label, parents=inputs, classifier=part, task=task)
        parents["images"] = self.images(split, limit=self.method[ImageSample].eval_per_class)
        return self.step("evaluate_vision", label, parents=parents, classifier=part, classes=seen)

    def _pretrained_weights(self) -> Step | None:
        network = self.method[Network]
        library, _, name = network.encoder.partition(":")
        if not network.pretrained:
            return None
        if library == "timm":
            return hub_model(self.plan, _published(network.encoder), "main")
        url = _published(network.encoder)
        context = {"target": str(self.plan.config.data_folder / "models" / url.rpartition("/")[2])}
        return self.plan.add(make_step("download_file", name, context=context, url=url, checksum=None))


def _covariance_powers(method: Method) -> set[float]:
    return {chosen.part.covariances for chosen in method.parts.values() if chosen.part.covariances}


def check_combination(method: Method) -> None:
    """Refuse parts that make no sense together."""
    objective, drift, classifier = (method.parts[role] for role in ("objective", "drift", "classifier"))
    if drift.name != "none":
        if objective.part.frozen or objective.part.old_data == "joint":
            raise UserError(f"the encoder of {objective.name} trains only once, so nothing drifts. Remove `drift`.")
        if not objective.part.reads_prototypes and not classifier.part.reads_prototypes:
            raise UserError(
                f"neither the objective {objective.name} nor the classifier {classifier.name} reads prototypes, so "
                f"the drift estimator {drift.name} would change nothing. Add `classifier: nearest_mean`."
            )
    moves = drift.name != "none" and drift.part.old_data == "none"
    if len(_covariance_powers(method) | ({1} if moves else set())) > 1:
        raise UserError(
            f"the classifier {classifier.name} stores covariances of the features' roots, which no other part can read "
            "or move. Use it with `drift: none` on an objective that reads none, or set `classifier: correlation`."
        )
    if objective.part.frozen and not classifier.part.reads_prototypes:
        raise UserError("a frozen network's head knows only the first task's classes. Add `classifier: nearest_mean`.")
    if (
        Generator in method
        and method[Generator].generator_match_weight
        and "norm_weight" not in objective.part.declares
    ):
        raise UserError("only ccil stores the statistics that `generator_match_weight` matches. Set it to 0.")
    network = method[Network]
    if network.encoder != "resnet18":
        inverts = Decoder in method or Generator in method
        if not _has_batch_norm(network) and inverts:
            raise UserError(
                f"{network.encoder} has no BatchNorm layer, and model inversion works by matching their statistics. "
                "Choose an encoder that has them, or a method without a decoder or generator."
            )


@cache
def _has_batch_norm(network: Network) -> bool:
    # Only a library's encoder makes planning import torch: nothing else can tell what it is made of.
    from cl_core.vision.networks import batch_norms, build_encoder, feature_size

    encoder = build_encoder(network)
    feature_size(encoder, network.image_size)
    return bool(batch_norms(encoder))


@cache
def _published(encoder: str) -> str:
    from cl_core.vision.networks import published_weights

    return published_weights(encoder)
