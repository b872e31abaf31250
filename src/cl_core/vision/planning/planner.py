"""What planning asks of vision studies."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from cl_core.config.resolve import Method, Resolver
from cl_core.config.schema import Distortions, Study
from cl_core.config.vision import Augmentation, FirstSchedule, Network, Optimiser, Schedule
from cl_core.data.findings import Findings
from cl_core.errors import ConfigError, KeyPath
from cl_core.metrics.labels import renamer, with_later
from cl_core.plan.family import Planner
from cl_core.plan.grid import Grid, blamed_on, blamed_on_key
from cl_core.plan.model import MethodSummary, Plan, Run
from cl_core.store.saved import SavedState
from cl_core.store.steps import Ref
from cl_core.vision.data.class_names import ClassName, stored_name
from cl_core.vision.data.distortions import domain_names
from cl_core.vision.encoders.encoder_types import encoder_type
from cl_core.vision.kinds import EvaluateVision, TrainEncoder
from cl_core.vision.planning import labels
from cl_core.vision.planning.chain import VisionChain
from cl_core.vision.planning.class_orders import class_order, domain_order, read_order, sorted_classes
from cl_core.vision.planning.combinations import check_combination, unlearned_classes
from cl_core.vision.planning.encoders import as_published, traits_of
from cl_core.vision.planning.images import ImageSet
from cl_core.vision.planning.probes import overlap_of
from cl_core.vision.planning.scenarios import Scenario, can_stop_within_task, check_one_pass, usual_scenario


class VisionPlanner(Planner):
    fixed_settings = frozenset({*Network.settable(), "buffer_per_class"} - {"head_scale"})

    def __init__(self, plan: Plan, resolver: Resolver) -> None:
        super().__init__(plan, resolver)
        self._image_sets: dict[tuple[str, frozenset[str]], ImageSet] = {}

    def runs(self, grid: Grid) -> list[Run]:
        return _runs(grid, self.plan, self._image_set)

    def _image_set(self, name: str, learned: frozenset[str], path: KeyPath) -> ImageSet:
        if (name, learned) not in self._image_sets:
            self._image_sets[name, learned] = ImageSet(self.plan, name, path, learned)
        return self._image_sets[name, learned]

    def implied_settings(self, study: Study) -> dict[str, Any]:
        return {"epochs": 1, "first_epochs": 1} if study.online else {}

    def adjusted(self, method: Method, saved: SavedState | None) -> Method:
        network = saved.store.step(Ref[TrainEncoder](saved.state.model)).network if saved else None
        return as_published(method, self.plan.config.data_folder, network)

    def without_effect(self, method: Method) -> set[str]:
        network, part = method[Network], method.parts["objective"].part
        unread = {*encoder_type(network).unread, *["frozen_batch_norm"] * (not traits_of(network).has_batch_norm)}
        if "untrained" in part.traits:
            of_training = (Augmentation, Optimiser, FirstSchedule, Schedule)
            unread |= {name for group in of_training for name in group.model_fields} - {"precision"}
        return unread

    def is_as_saved(self, saved: SavedState, name: str, value: Any) -> bool:
        # A state keeps only the last name of an encoder's folder.
        is_renamed = name == "encoder" and saved.state.settings[name] == f"hf:{Path(value.removeprefix('hf:')).name}"
        return is_renamed or super().is_as_saved(saved, name, value)

    def is_as_shipped(self, study: Study, order: Any) -> bool:
        is_usual = study.scenario in (None, usual_scenario(read_order(order, ())))
        return is_usual and study.dataset not in self.plan.config.datasets

    def completed(self, summary: MethodSummary, method: Method) -> MethodSummary:
        """A classifier learns even where the encoder does not, and the first task's length follows `epochs`."""
        if "epochs" in summary.departures | summary.swept_departures:
            own = summary.swept_departures if "first_epochs" in method.swept else summary.departures
            own["first_epochs"] = method[FirstSchedule].epochs(method[Schedule].epochs)
        return replace(summary, learns=True)


def _runs(grid: Grid, plan: Plan, image_set: Callable[[str, frozenset[str], KeyPath], ImageSet]) -> list[Run]:
    study, path, notes = grid.study, grid.path, list[str]()
    if study.dataset is None:
        raise ConfigError(path, f"{study.recipe} is a vision recipe, so the key 'dataset' is missing. Add it.")
    learned = frozenset(name for task in grid.learned.values() for name in task)
    has_domains = study.dataset in plan.config.datasets and plan.config.datasets[study.dataset].domains
    # Before the images are scanned, which may take long.
    orders = {} if has_domains else {x: read_order(own, (*path, "orders", x)) for x, own in study.orders.items()}
    images = image_set(study.dataset, learned, (*path, "dataset"))
    orders = orders or {x: domain_order(own, images.domains, (*path, "orders", x)) for x, own in study.orders.items()}
    for name, order in orders.items():
        if isinstance(order, list):
            # More images of old classes are welcome. An order that starts again from its first task is a slip.
            is_whole = len(order) > 1 and set(order[0]) == set(next(iter(grid.learned.values()), ()))
            again = (x for task in order for x in task if x in learned)
            grid.refuse_learned((x for x in again if is_whole or has_domains or not images.can_teach(x)), learned, name)
    saved = plan.saved[study.continue_from] if study.continue_from else None
    renamed = (saved and saved.store.step(Ref[EvaluateVision](saved.state.evaluation)).rename) or {}
    rename, findings = with_later(renamed, study.rename), Findings(images.name, images.findings.allowed, notes)
    present = set(images.origin.classes)
    classes = {ClassName.read(stored_name(x, present), bool(has_domains)).plain for x in (*present, *learned)}
    with blamed_on_key((*path, "rename")):
        label_of = renamer(rename)
        labels.check_rename(rename, renamed, classes)
    with blamed_on_key(images.path):
        labels.check_spellings(classes, label_of, findings)
        labels.check_domains(images.domains, label_of, findings)
        images.inspect()
    grid.found.extend([images.findings, findings])
    probes = [image_set(name, frozenset(), (*path, "probes", at)) for at, name in enumerate(study.probes)]
    for probe in probes:
        if probe.domains:
            raise ConfigError(probe.path, "a probe has no `domains`. Make each domain a set of its own.")
        with blamed_on_key(probe.path):
            probe.inspect()
    runs = []
    for (name, order), method, seed in product(orders.items(), grid.methods, study.seeds):
        answers = (
            sorted_classes({ClassName.read(x, True).plain for x in images.origin.classes}) if images.domains else None
        )
        if isinstance(order, Distortions):
            answers = images.origin.classes
            tasks = [
                [str(ClassName(domain, x)) for x in answers] for domain in domain_names(order, seed, len(grid.learned))
            ]
        else:
            choices = images.origin.classes if isinstance(order, list) else images.classes
            tasks = class_order(order, choices, seed, (*path, "orders", name))
            if old := [x for task in tasks for x in task if x in learned]:
                images.findings.caution(f"{name} learns {', '.join(old)} again, which then counts in both its tasks")
            numbered = enumerate(tasks, start=len(grid.learned) + 1)
            tasks = [
                [str(ClassName.again(number, x)) if x in learned else x for x in task] for number, task in numbered
            ]
        if (used := sum(not ClassName.read(x).domain for task in tasks for x in task)) < len(images.classes):
            notes.append(f"The order {name} lists {used} of the {len(images.classes)} classes of {study.dataset}.")
        kind = study.scenario or usual_scenario(order)
        with blamed_on(method, study, path):
            scenario = Scenario.of(kind, [*grid.learned.values(), *tasks], answers, saved)
            check_combination(method)
            scenario.check(method)
            if study.online:
                check_one_pass(method)
            if study.stops_within_task and not can_stop_within_task(method):
                notes.append(f"{method.base} can classify only once a task has ended, so it has no scores within one.")
            if kind != "domain":
                notes += unlearned_classes(method, name, tasks[: study.stop_after], is_first=not learned)
            chain = VisionChain(plan, study.model_copy(update={"rename": rename}), method, seed, images, scenario)
            chain.probes = probes
            runs.append(chain.run(name, tasks[: study.stop_after]))
        grid.found.append(of_order := Findings(f"The order {name}"))
        with blamed_on_key((*path, "orders", name)):
            labels.check_rivals(scenario, len(runs[-1].tasks), label_of, study.task_aware, of_order)
    _check_overlap(study, images, runs, findings)
    for probe in probes:
        grid.found.extend([replace(probe.findings, origins={}), overlap_of(chain, probe)])
    return runs


def _check_overlap(study: Study, images: ImageSet, runs: list[Run], findings: Findings) -> None:
    if not images.overlap:
        return
    stored = set(images.origin.classes)
    tasks = dict.fromkeys(
        frozenset(stored_name(x, stored) for x in task) for run in runs for task in run.tasks.values()
    )
    with blamed_on_key(images.path):
        images.overlap.check_tasks(tasks, findings)
        if study.pick or study.split == "validation":
            # Validation images spoil the test images only where they pick something.
            images.overlap.check_validation(tasks, findings if study.pick else replace(findings, allowed=None))
