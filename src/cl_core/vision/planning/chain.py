"""Plans a vision run: along its chain of encoders, the prototypes, classifiers and evaluations."""

from dataclasses import replace
from functools import partial

from cl_core.config.schema import Split
from cl_core.config.vision import Adapter, Augmentation, Decoder, ImageSample
from cl_core.errors import UserError
from cl_core.plan.model import Run
from cl_core.store.steps import Ref
from cl_core.vision import kinds as steps
from cl_core.vision.planning.encoder_chain import Encoder, EncoderChain, Prototypes
from cl_core.vision.planning.probes import add_probes
from cl_core.vision.planning.small_tasks import is_small

Fitted = Ref[steps.FitClassifier]


class VisionChain(EncoderChain):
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
        accumulates = "accumulates" in self.classifier.part.traits
        fitted = Fitted(state.classifier) if state and state.classifier and accumulates else None
        if state and accumulates and not self._goes_on_from(fitted):
            raise UserError(
                f"`classifier` and its settings cannot change to these in the middle of a run of {state.method}."
            )
        add_probes(self, run, len(learned), encoder)
        for number, task in lessons:
            old, old_classes, seen = encoder, seen, [*seen, *task]
            self.context = replace(self.context, classes=len(seen))
            encoder = self._encoder(number, task, old, prototypes, old_classes) if old else self._first_encoder(task)
            add_probes(self, run, number, encoder)
            if keeps_prototypes:
                if old and prototypes and self.drift.part.old_data != "replayed":
                    prototypes = self._moved_prototypes(task, tasks[: number - 1], old, encoder, prototypes)
                else:
                    prototypes = self._class_means(seen, encoder, self.covariances)
                if self.study.prototype_error:
                    run.prototype_checks.append((number, [prototypes, self._class_means(seen, encoder, None)]))
                if number == 2 and old and not state and (decoder := self.plan[prototypes].parents.decoder):
                    run.features = self._features(old_classes, old, decoder) if self._shows_features(order) else None
            is_fitted = "fitted" in self.classifier.part.traits
            fitted = self._fitted(task, tasks[: number - 1], encoder, prototypes, fitted) if is_fitted else None
            self.score(
                run, number, partial(self._evaluation, learned, tasks[:number], seen, encoder, prototypes, fitted)
            )
        evaluation = self.plan[Ref[steps.EvaluateVision](run.evaluations[-1][1])]
        scored, run.images = evaluation.scored or seen, None if evaluation.counted else evaluation.parents.images
        run.unscored += [
            name for name, task in run.tasks.items() if set(task).isdisjoint(scored) and name not in run.unscored
        ]
        run.prototypes, run.decoding, run.scenario = prototypes, self.decoding, self.scenario.kind
        if prototypes and not self.classifier.part.reads_prototypes:
            last = [x for x in (self.plan[prototypes].parents.decoder, prototypes) if x]
            config = self.plan.config
            context = steps.EncoderContext(use_gpu=config.use_gpu, allows_failed_replay=config.allow_failed_replay)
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

    def _is_small(self, task: list[str], earlier: list[list[str]]) -> bool:
        return is_small(self.image_set, self.train_images, task, earlier, self.saved)

    def _moved_prototypes(
        self, task: list[str], earlier: list[list[str]], old: Encoder, new: Encoder, stored: Prototypes
    ) -> Prototypes:
        number, small = len(earlier) + 1, partial(self._is_small, task, earlier)
        decoder = self._decoder(number, old, stored) if Decoder in self.method else None
        part, sees_views = self.drift.as_setting(), bool({"adapter", "augmentation"} & set(self.drift.part.uses))
        adapter = self.method.get(Adapter) if sees_views else None
        if adapter and "adapter_start" not in self.method.given and small():
            # So few pairs leave most of a random map as it is.
            adapter = adapter.model_copy(update={"adapter_start": "identity"})
        step = steps.ReencodePrototypes(
            label=self.label(part.id, f"t{number}"),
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
            adapter=adapter,
            is_small=("fits_whole_map" in self.drift.part.traits and small()) or None,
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
        self,
        task: list[str],
        earlier: list[list[str]],
        encoder: Encoder,
        prototypes: Prototypes | None,
        before: Fitted | None,
    ) -> Fitted:
        part, own = self.classifier.as_setting(), self.classifier.part
        parents = steps.ClassifierParents(
            encoder=encoder,
            prototypes=prototypes if own.reads_prototypes else None,
            classifier=before if "accumulates" in own.traits else None,
            images=self.train_images,
            features=self._encodings(encoder, self.train_images, task),
        )
        label = self.label(part.id, f"{self.context.classes}-classes")
        tunes = any(own.declares[name].is_tuned and not value for name, value in self.classifier.options)
        step = steps.FitClassifier(
            label=label,
            parents=parents,
            context=self.context,
            seed=self.seed,
            classifier=part,
            task=task,
            is_small=(tunes and self._is_small(task, earlier)) or None,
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
        part, scenario = self.classifier.as_setting(), self.scenario
        label = self.label(part.id, f"{len(seen)}-classes")
        prototypes = prototypes if self.classifier.part.reads_prototypes else None
        images = self.images(split, limit=self.method[ImageSample].eval_per_class)
        # A task of a saved state is scored whole or not at all.
        gone = {name for old in learned if not all(self.image_set.has(images, x) for x in old) for name in old}
        gone |= {name for name in seen if not self.image_set.has(images, name)}
        if gone.issuperset(tasks[-1]):
            raise UserError(f"no class of task {len(tasks)} has {split} images. Add some, or change the order.")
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
            tasks=tasks if self.study.task_aware or scenario.kind != "class" or scenario.is_distorted else None,
            domains=bool(self.image_set.domains and scenario.kind != "domain") or None,
            shared=scenario.shared(seen),
            gives_task=scenario.kind == "task" or None,
            counted=scenario.is_distorted or None,
            rename=self.study.rename or None,
        )
        return self._add(step, scored)
