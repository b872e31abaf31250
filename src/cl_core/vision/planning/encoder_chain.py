"""Plans the steps of a vision run that train a network, and those that store a frozen one's features."""

from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from cl_core.config.families import VISION
from cl_core.config.resolve import ChosenPart, Method
from cl_core.config.schema import Study
from cl_core.config.vision import (
    Augmentation,
    Decoder,
    Exemplars,
    FirstSchedule,
    Generator,
    ImageSample,
    Network,
    Optimiser,
    Schedule,
)
from cl_core.errors import UserError
from cl_core.jobs.downloads import Destination, DownloadBackbone, DownloadFile
from cl_core.plan.chain import Chain
from cl_core.plan.model import Plan
from cl_core.plan.weights import hub_model
from cl_core.store.steps import Ref
from cl_core.vision import kinds as steps
from cl_core.vision.encoders.encoder_types import encoder_type
from cl_core.vision.planning.combinations import covariance_powers
from cl_core.vision.planning.encoders import as_keyed, own_folder, publication, traits_of
from cl_core.vision.planning.images import ImageSet
from cl_core.vision.planning.scenarios import Scenario, can_stop_within_task

Encoder = Ref[steps.TrainEncoder]
Prototypes = Ref[steps.ReencodePrototypes]
ReadsImages = TypeVar("ReadsImages", bound=steps.EncoderStep[Any])
Inverting = TypeVar("Inverting", Decoder, Generator)


class EncoderChain(Chain):
    def __init__(
        self, plan: Plan, study: Study, method: Method, seed: int, images: ImageSet, scenario: Scenario
    ) -> None:
        super().__init__(plan, study, method, seed)
        self.objective, self.drift, self.classifier = (method.parts[x] for x in ("objective", "drift", "classifier"))
        network, sample = scenario.with_outputs(method[Network], len(images.origin.classes)), method[ImageSample]
        self.probes: list[ImageSet] = []
        self.in_use = self._settings_in_use()
        self.image_set, self.scenario = images, scenario
        fit, size = images.fit(self.publishers_fit()), network.stored_side
        self.images = partial(images.step, scored=study.held_out, size=size, fit=fit, grey=network.channels == 1)
        decoding = images.dataset.model_dump(mode="json", include={"pixel_range", "bands"}) if images.dataset else {}
        self.decoding = {name: value for name, value in (decoding | {"fit": fit}).items() if value}
        # Only where a part reads them, so that other methods keep their keys and their small files.
        self.covariances = next(iter(covariance_powers(method)), None)
        whole = method[Augmentation].crop == "photo"
        self.train_images = self.images("train", limit=sample.train_per_class, whole=whole)
        self.weights, self.traits, self.network = self._pretrained_weights(), traits_of(network), as_keyed(network)
        folder = own_folder(network.encoder)
        own = str(folder) if folder and network.pretrained and not self.saved else None
        if self.saved:
            keyed = self.saved.store.step(Encoder(self.saved.state.model)).network.encoder
            self.network = network.model_copy(update={"encoder": keyed})
        self.context = steps.EncoderContext(
            **vars(self.shared_context),
            pretrained=plan[self.weights].target if self.weights else own,
            parameters=self.traits.parameters,
            flop_per_image=encoder_type(network).flop_per_image(self.traits.parameters),
            copies=self.objective.part.copies,
            features=self.traits.features,
            fitted_numbers=self.classifier.fitted_numbers,
            images_per_class=images.images_per_class(self.train_images),
        )

    def _settings_in_use(self) -> dict[str, Any] | None:
        """A plug-in's step has the defaults already."""
        late, known = self.objective.read_from("evaluation"), self.objective.as_setting().unread
        return {name: x for name, x in late.items() if name not in known or x != known[name]} or None

    def publishers_fit(self) -> str | None:
        network = self.method[Network]
        if self.saved:
            return self.saved.state.settings.get("fit")
        return (
            publication(network.encoder, self.plan.config.data_folder).fit if network.preprocessing == "own" else None
        )

    def _add(self, step: ReadsImages, classes: list[str]) -> Ref[ReadsImages]:
        """A step that reads a user's images is keyed by its own classes, so that other classes may come and go."""
        step = step if isinstance(step, steps.TrainEncoder) else replace(step, in_use=self.in_use)
        return self.plan.add(replace(step, content=self.image_set.content(Ref(step.roles["images"]), classes)))

    def _first_encoder(self, task: list[str]) -> Encoder:
        parents = steps.EncoderParents(weights=self.weights, images=self.train_images)
        if "untrained" in self.objective.part.traits:
            return self._untrained(parents)
        return self._train(1, task, self.for_first_task(VISION), parents)

    def _untrained(self, parents: steps.EncoderParents) -> Encoder:
        """Nothing of training is in its key, nor is the seed unless the weights are random."""
        part = self.objective.as_setting()
        step = steps.TrainEncoder(
            label=part.id,
            parents=parents,
            context=self.context,
            seed=0 if self.network.pretrained else self.seed,
            objective=part,
            task=[],
            network=self.network.model_copy(
                update={"head": "cosine", "head_scale": 1.0, "head_outputs": "growing", "head_start": "usual"}
            ),
            augmentation=Augmentation(),
            optimiser=Optimiser(),
        )
        return self._add(step, [])

    def _encodings(self, encoder: Encoder, images: Ref[steps.PrepareImages], classes: list[str]) -> steps.Encodings:
        """A shipped set is encoded whole, and a user's class by class, so that a new class costs only its own."""
        if "encodes_once" not in self.objective.part.traits:
            return {}
        context = replace(self.context, images_per_class=self.image_set.images_per_class(images))
        is_users = self.image_set.content(images, []) or self.scenario.is_distorted
        found = {}
        for own in [[name] for name in classes] if is_users else [self.image_set.origin.classes]:
            step = steps.EncodeImages(
                label=own[0] if is_users else "all",
                parents=steps.EncodingParents(encoder=encoder, images=images),
                context=context,
                seed=0,
                task=own,
                precision=self.method[Optimiser].precision,
            )
            found[own[0]] = self._add(step, own)
        return found

    def _first_schedule(self) -> FirstSchedule:
        first = self.method[FirstSchedule]
        epochs = first.epochs(self.method[Schedule].epochs)
        known = {"first_epochs": epochs, "first_lr": first.first_lr or self.method[Schedule].lr}
        return first.model_copy(update=known | {"first_epochs_factor": 1.0, "first_batch_size": None})

    def _optimiser(self, is_first: bool) -> Optimiser:
        size = self.method[FirstSchedule].first_batch_size
        return self.method[Optimiser].model_copy(update={"batch_size": size} if size and is_first else {})

    def _encoder(
        self, number: int, task: list[str], old: Encoder, prototypes: Prototypes | None, old_classes: list[str]
    ) -> Encoder:
        if "frozen" in self.objective.part.traits:
            return old
        parents = steps.EncoderParents(
            encoder=old,
            prototypes=prototypes if self.objective.part.reads_prototypes else None,
            generator=self._generator(number, old) if Generator in self.method else None,
            images=self.train_images,
        )
        replayed = old_classes if self.objective.part.old_data == "replayed" else None
        return self._train(number, task, self.objective, parents, replayed)

    def _train(
        self,
        number: int,
        task: list[str],
        objective: ChosenPart,
        parents: steps.EncoderParents,
        replayed: list[str] | None = None,
    ) -> Encoder:
        part, classes = objective.as_setting(first_task=number == 1), self.context.classes
        if "keeps_every_class" in objective.part.traits and self.method[Exemplars].capacity(classes) < classes:
            raise UserError(
                f"this method keeps an image of every class, and there are {classes} classes by task {number}. Raise "
                "`buffer_size`."
            )
        adds_weights = bool(self.network.peft_rank) or "adds_weights" in objective.part.traits
        step = steps.TrainEncoder(
            label=self.label(part.id, f"t{number}"),
            parents=parents,
            context=replace(self.context, effort=objective.part.effort[number > 1]),
            seed=self.seed,
            objective=part,
            task=task,
            network=self.network,
            buffer=self._buffer(objective, number == 1),
            augmentation=self.method[Augmentation],
            optimiser=self._optimiser(number == 1),
            first_schedule=self._first_schedule() if number == 1 else None,
            schedule=self.method[Schedule] if number > 1 else None,
            replayed=replayed,
            shared=self.scenario.shared([*(replayed or ()), *task]),
            stops=(can_stop_within_task(self.method) and self.study.stops_within_task) or None,
            has_fast_adapters=(adds_weights and self.method[Optimiser].encoder_lr_share != 1) or None,
        )
        return self._add(step, [*(replayed or ()), *task])

    def _buffer(self, objective: ChosenPart, is_first: bool) -> Exemplars | None:
        if not (buffer := self.method.get(Exemplars)):
            return None
        epochs = self.method[Schedule].epochs
        epochs = self.method[FirstSchedule].epochs(epochs) if is_first else epochs
        # Such an objective chooses its exemplars itself, in one go.
        return buffer.for_step(len(self.scenario.tasks), 1 if "keeps_every_class" in objective.part.traits else epochs)

    def _generator(self, number: int, old: Encoder) -> Ref[steps.TrainGenerator]:
        step = steps.TrainGenerator(
            label=self.label(f"t{number}"),
            parents=steps.GeneratorParents(encoder=old),
            context=self.context,
            seed=self.seed,
            task=number,
            in_use=self.in_use,
            generator=self._inverting(self.method[Generator]),
        )
        return self.plan.add(step)

    def _decoder(self, number: int, old: Encoder, stored: Prototypes) -> Ref[steps.TrainDecoder]:
        """It reads only what the previous task left, so it trains beside this task's encoder."""
        step = steps.TrainDecoder(
            label=self.label(f"t{number}"),
            parents=steps.DecoderParents(encoder=old, prototypes=stored),
            context=self.context,
            seed=self.seed,
            task=number,
            in_use=self.in_use,
            decoder=self._inverting(self.method[Decoder]),
        )
        return self.plan.add(step)

    def _inverting(self, settings: Inverting) -> Inverting:
        """The precision enters the key as its value, so that `precision: fp32` alone gives the keys of an fp32 run."""
        name = f"{settings.group}_precision"
        follows = getattr(settings, name) == "encoder"
        return settings.model_copy(update={name: self.method[Optimiser].precision}) if follows else settings

    def _pretrained_weights(self) -> Ref[DownloadFile | DownloadBackbone] | None:
        network = self.method[Network]
        library, _, name = network.encoder.partition(":")
        if self.saved or not network.pretrained or own_folder(network.encoder):
            return None
        source = publication(network.encoder, self.plan.config.data_folder).source
        if library != "torchvision":
            return hub_model(self.plan, source, "main")
        place = Destination(target=str(self.plan.config.data_folder / "models" / source.rpartition("/")[2]))
        return self.plan.add(DownloadFile(label=name, context=place, url=source, checksum=None))
