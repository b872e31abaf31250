"""Plans a vision run: an encoder chain, and beside it the prototypes, decoders and generators."""

from dataclasses import replace
from functools import partial
from typing import TypeVar

from cl_core.bundle import COMMAND
from cl_core.config.resolve import ChosenPart, Method
from cl_core.config.schema import Split, Study
from cl_core.config.vision import (
    Adapter,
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
from cl_core.jobs.downloads import DownloadBackbone, DownloadFile, Place
from cl_core.plan.chain import Chain
from cl_core.plan.combinations import covariance_powers
from cl_core.plan.encoders import as_keyed, own_folder, publication, traits_of
from cl_core.plan.images import ImageSet
from cl_core.plan.model import Plan, Run
from cl_core.plan.weights import hub_model
from cl_core.store.steps import Ref
from cl_core.vision import steps

Encoder = Ref[steps.TrainEncoder]
Prototypes = Ref[steps.ReencodePrototypes]
Fitted = Ref[steps.FitClassifier]
ReadsImages = TypeVar(
    "ReadsImages",
    steps.TrainEncoder,
    steps.EncodeImages,
    steps.ReencodePrototypes,
    steps.SampleFeatures,
    steps.FitClassifier,
    steps.EvaluateVision,
)
Inverting = TypeVar("Inverting", Decoder, Generator)


class VisionChain(Chain):
    def __init__(self, plan: Plan, study: Study, method: Method, seed: int, images: ImageSet) -> None:
        super().__init__(plan, study, method, seed)
        self.objective, self.drift, self.classifier = (method.parts[x] for x in ("objective", "drift", "classifier"))
        network, sample = method[Network], method[ImageSample]
        self.image_set = images
        self.images = partial(images.step, scored=study.held_out, size=network.stored_size or network.image_size)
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
            copies=self.objective.part.copies,
            features=self.traits.features,
            images_per_class=images.images_per_class(self.train_images),
        )

    def run(self, order: str, tasks: list[list[str]]) -> Run:
        state = self.saved and self.saved.state
        learned: list[list[str]] = list(state.history.tasks.values()) if state else []
        tasks = [*learned, *tasks]
        run = self.new_run(order, {f"task{n}": task for n, task in enumerate(tasks, start=1)})
        lessons = list(enumerate(tasks, start=1))[len(learned) :]
        if self.objective.part.old_data == "joint":
            lessons = [(len(tasks), sorted(name for task in tasks for name in task))]
        keeps_prototypes = self.objective.part.reads_prototypes or self.classifier.part.reads_prototypes
        encoder = Encoder(state.model) if state else None
        prototypes = Prototypes(state.prototypes) if state and state.prototypes else None
        seen = [name for task in learned for name in task]
        if keeps_prototypes:
            self._check_saved_prototypes(prototypes)
        fitted = Fitted(state.classifier) if state and state.classifier and self.classifier.part.accumulates else None
        if state and self.classifier.part.accumulates and not self._goes_on_from(fitted):
            raise UserError(
                f"`classifier` and its settings cannot change to these in the middle of a run of {state.method}."
            )
        for number, task in lessons:
            old, old_classes, seen = encoder, seen, [*seen, *task]
            self.context = replace(self.context, classes=len(seen))
            encoder = self._encoder(number, task, old, prototypes, old_classes) if old else self._first_encoder(task)
            if keeps_prototypes:
                if old and prototypes and self.drift.part.old_data != "replayed":
                    prototypes = self._moved_prototypes(number, task, old, encoder, prototypes)
                else:
                    prototypes = self._class_means(seen, encoder, self.covariances)
                if self.study.prototype_error:
                    run.prototype_checks.append((number, [prototypes, self._class_means(seen, encoder, None)]))
                if number == 2 and old and not state and (decoder := self.plan[prototypes].parents.decoder):
                    run.features = self._features(old_classes, old, decoder) if self._shows_features(order) else None
            fitted = self._fitted(task, encoder, prototypes, fitted) if self.classifier.part.fitted else None
            self.score(
                run, number, partial(self._evaluation, learned, tasks[:number], seen, encoder, prototypes, fitted)
            )
        scored = self.plan[Ref[steps.EvaluateVision](run.evaluations[-1][1])].scored or seen
        run.unscored += [name for name, task in run.tasks.items() if task[0] not in scored and name not in run.unscored]
        run.prototypes = prototypes
        if prototypes and not self.classifier.part.reads_prototypes:
            last = [x for x in (self.plan[prototypes].parents.decoder, prototypes) if x]
            context = steps.EncoderContext(use_gpu=self.plan.config.use_gpu)
            run.steps_to_go_on = [replace(self.plan.steps[x], context=context).to_json() for x in last]
        return run

    def _goes_on_from(self, fitted: Fitted | None) -> bool:
        return bool(self.saved and fitted and self.saved.store.step(fitted).classifier == self.classifier.as_setting())

    def _check_saved_prototypes(self, prototypes: Prototypes | None) -> None:
        if self.saved and not (prototypes and self.saved.store.step(prototypes).covariances == self.covariances):
            saved = self.saved.state.settings
            raise UserError(
                f"this method reads other statistics of the old classes than {self.saved.folder} holds. Set "
                f"`classifier: {saved['classifier']}` and `drift: {saved['drift']}`, as they were."
            )

    def _add(self, step: ReadsImages, classes: list[str]) -> Ref[ReadsImages]:
        """A step that reads a user's images is keyed by its own classes, so that other classes may come and go.

        Release 0.2.0 keyed it by the whole set. Such a step is used instead if it is finished.
        """
        images = step.parents.images
        if not (content := self.image_set.content(images, classes)):
            return self.plan.add(step)
        for whole in self.image_set.same_classes(images, classes):
            released = replace(step, parents=replace(step.parents, images=whole.id))
            if self.plan.store.is_finished(released.id):
                cure = f"Make its steps again with `{COMMAND} redo {whole.key}`."
                self.plan.add_remembered(whole, f"{whole.id} is needed again, and its images have changed. {cure}")
                return self.plan.add(released)
        return self.plan.add(replace(step, content=content))

    def _shows_features(self, order: str) -> bool:
        figures = [figure for figure in self.study.figures.values() if figure.get("kind") == "features"]
        return self.seed == self.study.seeds[0] and any(order in (x.get("orders") or [order]) for x in figures)

    def _features(
        self, task: list[str], encoder: Encoder, decoder: Ref[steps.TrainDecoder]
    ) -> Ref[steps.SampleFeatures]:
        parents = steps.FeatureParents(images=self.train_images, encoder=encoder, decoder=decoder)
        step = steps.SampleFeatures(
            label=self.label("t1"), parents=parents, context=self.context, seed=self.seed, task=task
        )
        return self._add(step, task)

    def _first_encoder(self, task: list[str]) -> Encoder:
        parents = steps.EncoderParents(weights=self.weights, images=self.train_images)
        if self.objective.part.untrained:
            return self._untrained(parents)
        return self._train(1, task, self.for_first_task("vision", "objective"), parents)

    def _untrained(self, parents: steps.EncoderParents) -> Encoder:
        """Nothing of training is in its key, nor is the seed unless the weights are random."""
        part = self.objective.as_setting()
        step = steps.TrainEncoder(
            label=part.label,
            parents=parents,
            context=self.context,
            seed=0 if self.network.pretrained else self.seed,
            objective=part,
            task=[],
            network=self.network.model_copy(update={"head": "cosine", "head_scale": 1.0}),
            augmentation=Augmentation(),
            optimiser=Optimiser(),
        )
        return self._add(step, [])

    def _encodings(self, encoder: Encoder, images: Ref[steps.PrepareImages], classes: list[str]) -> steps.Encodings:
        """A shipped set is encoded whole, and a user's class by class, so that a new class costs only its own."""
        if not self.objective.part.encodes_once:
            return {}
        context = replace(self.context, images_per_class=self.image_set.images_per_class(images))
        is_users = self.image_set.content(images, [])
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
        epochs = first.first_epochs or max(1, round(self.method[Schedule].epochs * first.first_epochs_factor))
        return first.model_copy(update={"first_epochs": epochs, "first_epochs_factor": 1.0, "first_batch_size": None})

    def _optimiser(self, is_first: bool) -> Optimiser:
        size = self.method[FirstSchedule].first_batch_size
        return self.method[Optimiser].model_copy(update={"batch_size": size} if size and is_first else {})

    def _encoder(
        self, number: int, task: list[str], old: Encoder, prototypes: Prototypes | None, old_classes: list[str]
    ) -> Encoder:
        if self.objective.part.frozen:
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
        part = objective.as_setting(first_task=number == 1)
        step = steps.TrainEncoder(
            label=self.label(part.label, f"t{number}"),
            parents=parents,
            context=replace(self.context, effort=objective.part.effort[number > 1]),
            seed=self.seed,
            objective=part,
            task=task,
            network=self.network,
            buffer=self.method.get(Exemplars),
            augmentation=self.method[Augmentation],
            optimiser=self._optimiser(number == 1),
            first_schedule=self._first_schedule() if number == 1 else None,
            schedule=self.method[Schedule] if number > 1 else None,
            replayed=replayed,
        )
        return self._add(step, [*(replayed or ()), *task])

    def _generator(self, number: int, old: Encoder) -> Ref[steps.TrainGenerator]:
        step = steps.TrainGenerator(
            label=self.label(f"t{number}"),
            parents=steps.GeneratorParents(encoder=old),
            context=self.context,
            seed=self.seed,
            task=number,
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
            decoder=self._inverting(self.method[Decoder]),
        )
        return self.plan.add(step)

    def _inverting(self, settings: Inverting) -> Inverting:
        """The precision enters the key as its value, so that `precision: fp32` alone gives the keys of an fp32 run."""
        name = f"{settings.group}_precision"
        follows = getattr(settings, name) == "encoder"
        return settings.model_copy(update={name: self.method[Optimiser].precision}) if follows else settings

    def _moved_prototypes(
        self, number: int, task: list[str], old: Encoder, new: Encoder, stored: Prototypes
    ) -> Prototypes:
        decoder = self._decoder(number, old, stored) if Decoder in self.method else None
        part, sees_views = self.drift.as_setting(), bool({"adapter", "augmentation"} & set(self.drift.part.uses))
        step = steps.ReencodePrototypes(
            label=self.label(part.label, f"t{number}"),
            parents=steps.PrototypeParents(
                images=self.train_images,
                encoder=new,
                old_encoder=old,
                prototypes=stored,
                decoder=decoder,
                features=self._encodings(new, self.train_images, task),
            ),
            context=self.context,
            seed=self.seed,
            task=task,
            drift=part,
            covariances=self.covariances,
            layer_moments=self._needs_layer_moments(),
            adapter=self.method.get(Adapter) if sees_views else None,
            augmentation=self.method[Augmentation] if sees_views else None,
        )
        return self._add(step, task)

    def _class_means(self, classes: list[str], encoder: Encoder, covariances: float | None) -> Prototypes:
        step = steps.ReencodePrototypes(
            label=self.label(f"means-of-{len(classes)}"),
            parents=steps.PrototypeParents(
                images=self.train_images, encoder=encoder, features=self._encodings(encoder, self.train_images, classes)
            ),
            context=self.context,
            seed=self.seed,
            task=classes,
            covariances=covariances,
            layer_moments=self._needs_layer_moments(),
        )
        return self._add(step, classes)

    def _needs_layer_moments(self) -> bool | None:
        return (Decoder in self.method and not self.traits.has_batch_norm) or None

    def _fitted(
        self, task: list[str], encoder: Encoder, prototypes: Prototypes | None, before: Fitted | None
    ) -> Fitted:
        part, own = self.classifier.as_setting(), self.classifier.part
        parents = steps.ClassifierParents(
            encoder=encoder,
            prototypes=prototypes if own.reads_prototypes else None,
            classifier=before if own.accumulates else None,
            images=self.train_images,
            features=self._encodings(encoder, self.train_images, task),
        )
        label = self.label(part.label, f"{self.context.classes}-classes")
        step = steps.FitClassifier(
            label=label, parents=parents, context=self.context, seed=self.seed, classifier=part, task=task
        )
        return self._add(step, task)

    def _evaluation(
        self,
        learned: list[list[str]],
        tasks: list[list[str]],
        seen: list[str],
        encoder: Encoder,
        prototypes: Prototypes | None,
        fitted: Fitted | None,
        split: Split,
    ) -> str:
        part = self.classifier.as_setting()
        label = self.label(part.label, f"{len(seen)}-classes")
        prototypes = prototypes if self.classifier.part.reads_prototypes else None
        images = self.images(split, limit=self.method[ImageSample].eval_per_class)
        # A task is scored whole or not at all.
        gone = {name for old in learned if not all(self.image_set.has(images, x) for x in old) for name in old}
        scored = [name for name in seen if name not in gone]
        features = self._encodings(encoder, images, scored)
        parents = steps.EvaluationParents(
            encoder=encoder, prototypes=prototypes, classifier=fitted, images=images, features=features
        )
        step = steps.EvaluateVision(
            label=label,
            parents=parents,
            context=self.context,
            seed=self.seed,
            classifier=part,
            classes=seen,
            scored=scored if gone else None,
            tasks=tasks if self.study.task_aware else None,
            domains=bool(self.image_set.domains) or None,
        )
        return self._add(step, scored)

    def _pretrained_weights(self) -> Ref[DownloadFile | DownloadBackbone] | None:
        network = self.method[Network]
        library, _, name = network.encoder.partition(":")
        if self.saved or not network.pretrained or own_folder(network.encoder):
            return None
        source = publication(network.encoder, self.plan.config.data_folder).source
        if library != "torchvision":
            return hub_model(self.plan, source, "main")
        place = Place(target=str(self.plan.config.data_folder / "models" / source.rpartition("/")[2]))
        return self.plan.add(DownloadFile(label=name, context=place, url=source, checksum=None))
