"""Checks a config as a whole, and plans the studies that it runs."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from itertools import product
from typing import Annotated, Any

from pydantic import Field

from cl_core import migrate
from cl_core.config.base import Distinct, Resources, validate
from cl_core.config.load import Project
from cl_core.config.resolve import Layer, Method, Recipe, Resolver
from cl_core.config.schema import PATH_VARIABLE, Family, Study
from cl_core.config.vision import Exemplars, FirstSchedule
from cl_core.config.yaml_file import located
from cl_core.data.findings import Findings
from cl_core.errors import ConfigError, KeyPath, UserError, unknown
from cl_core.plan import only
from cl_core.plan.class_orders import class_order, domain_order, read_order
from cl_core.plan.combinations import check_combination, unlearned_classes
from cl_core.plan.continuing import check_continuation, with_saved_latent
from cl_core.plan.encoders import as_published
from cl_core.plan.images import ImageSet
from cl_core.plan.looks import colour_numbers, shown_names
from cl_core.plan.model import MethodSummary, Plan, Run, StudyPlan
from cl_core.plan.tasks import TextTasks
from cl_core.plan.text import TextChain
from cl_core.plan.views import plan_views
from cl_core.plan.vision import VisionChain
from cl_core.store.saved import SavedState
from cl_core.store.steps import Ref
from cl_core.store.store import Store
from cl_core.vision.steps import TrainEncoder

TaskList = Annotated[Distinct[str], Field(min_length=1)]


def make_plan(project: Project) -> Plan:
    with located(project.document):
        plan = _Planner(project, migrate.open_store(project.config.store_folder)).plan_all()
        store = migrate.knowing(plan.store, plan.steps.values())
        return plan if store is plan.store else _Planner(project, store).plan_all()


class _Planner:
    def __init__(self, project: Project, store: Store) -> None:
        self.config, self.root = project.config, project.root
        paths, known = [str(package.parent) for package in project.plugins], migrate.known_inputs(self.config, store)
        self.plan = Plan(project.config, project.catalog, paths, store, known)
        self.resolver = Resolver(project.config, project.catalog)
        self.tasks = TextTasks(self.plan)
        self.image_sets: dict[tuple[str, frozenset[str]], ImageSet] = {}

    def plan_all(self) -> Plan:
        for index, name in enumerate(self.config.run):
            if name not in self.config.studies:
                raise ConfigError(("run", index), unknown("study", name, self.config.studies))
        for name in self.config.recipes:
            self.resolver.recipe(name, ("recipes", name))
        for name in (name for name in self.config.trackers.chosen() if not find_spec(name)):
            raise ConfigError(("trackers", name), f"{name} is not installed. Install cl-core's extra `trackers`.")
        for name in only.studies_left(self.config):
            self.plan.studies[name] = self._study(name, self.config.studies[name])
        for study in self.plan.studies.values():
            study.is_part = any(other.narrowing for other in self.plan.studies.values())
        if left_out := [name for name in self.config.run if name not in self.plan.studies]:
            self.plan.notes.append(f"`only` leaves no run of {', '.join(left_out)}.")
        for name in self.config.methods:
            self._check_variant(name)
        return self.plan

    def _check_variant(self, name: str) -> None:
        """A variant that no study runs must still make sense in one of the families."""
        errors = []
        families: tuple[Family, ...] = ("text", "vision")
        for family in families:
            try:
                self.resolver.variant(family, name, ("methods", name))
                return
            except ConfigError as error:
                errors.append(error)
        raise min(errors, key=lambda error: error.path[-1] == "base")

    def _study(self, name: str, study: Study) -> StudyPlan:
        path = ("studies", name)
        if re.search(PATH_VARIABLE, name):
            raise ConfigError(path, "Snakemake reads a word between < and > in a path as a variable. Rename the study.")
        recipe = self.resolver.recipe(study.recipe, (*path, "recipe"))
        layer = Layer(study.settings, (*path, "settings"))
        self.resolver.check_layer(recipe.family, layer)
        methods = [
            point
            for index, method in enumerate(study.methods)
            for point in self.resolver.swept(
                recipe,
                self.resolver.method(recipe, method, layer, (*path, "methods", index)),
                study.sweep,
                (*path, "sweep"),
            )
        ]
        saved = self._saved(study, recipe, path)
        is_encoder = saved and recipe.family == "vision"
        network = saved.store.step(Ref[TrainEncoder](saved.state.model)).network if saved and is_encoder else None
        for index, method in enumerate(methods):
            with _blamed_on(method, study, path):
                method = as_published(method, self.config.data_folder, network)
                methods[index] = with_saved_latent(method, saved)
        read = {key for method in methods for key in method.flat()}
        methods = [method for method in methods if only.kept([method.base], self.config.only.methods)]
        whole = self._with_shipped_orders(self._continued(study, saved, methods, path), path)
        if not (given := only.narrowed(whole, self.config.only)).seeds:
            raise ConfigError(("only", "seeds"), f"{name} goes on under the seed {whole.seeds[0]}. Add that.")
        unread = [f"No method of this study reads the setting {key}." for key in study.settings if key not in read]
        found = [Findings(warnings=unread)]
        for key in (key for key in study.sweep if key not in read):
            raise ConfigError((*path, "sweep", key), "no method of this study reads this setting. Remove it.")
        plan_runs = self._text_runs if recipe.family == "text" else self._vision_runs
        runs = plan_runs(given, recipe, methods, found, path)
        if study.refit:
            if not study.pick:
                raise ConfigError((*path, "refit"), "this does nothing without `pick`. Remove it.")
            tuning: dict[str, Any] = {"split": "validation", "pick": None, "fwt": False, "prototype_error": False}
            tuned = plan_runs(given.model_copy(update=tuning | {"figures": {}}), recipe, methods, found, path)
            for run, other in zip(runs, tuned, strict=True):
                run.selection = other.evaluations
        groups = _groups(study, recipe.family, path)
        plan = StudyPlan(
            name=name,
            family=recipe.family,
            recipe=study.recipe,
            paper_recipe=recipe.lineage[-1] if self.plan.catalog.recipes[recipe.lineage[-1]].paper else None,
            paper_orders=[order for order, value in given.orders.items() if self._is_shipped(study, order, value)],
            dataset=study.dataset,
            pick=study.pick,
            split=study.split,
            caption=study.caption,
            groups={group: own for group, x in groups.items() if (own := only.kept(x, given.orders))},
            methods={method.name: self._summary(recipe, method, methods) for method in methods},
            runs=runs,
            notes=list(dict.fromkeys(note for x in found for note in (*x.warnings, *x.cautions))),
            cautions=list(dict.fromkeys(caution for x in found for caution in x.cautions)),
            origins={x.name: x.origins[study.split] for x in found if study.split in x.origins},
            lacks_held_out=bool(study.pick) and not study.refit and any(x.cuts_validation for x in found),
            colours={x: number for x, number in colour_numbers(self.config).items() if x in study.methods},
            sections=study.sections,
            task_aware=study.task_aware,
            narrowing=only.narrowing(whole, self.config.only),
        )
        plan.names = shown_names(study, plan, self.config, self.plan.catalog, path)
        plan_views(whole, plan, self.root, path)
        return plan

    def _saved(self, study: Study, recipe: Recipe, path: KeyPath) -> SavedState | None:
        if not (folder := study.continue_from):
            return None
        try:
            saved = self.plan.saved[folder] = self.plan.saved.get(folder) or migrate.open_state(folder, self.plan.store)
            saved.check_fits(self.plan.store)
            if saved.state.family != recipe.family:
                raise UserError(f"{folder} is a {saved.state.family} run, and {study.recipe} is not. Change `recipe`.")
        except (UserError, OSError) as error:
            raise ConfigError((*path, "continue_from"), str(error)) from None
        return saved

    def _continued(self, study: Study, saved: SavedState | None, methods: list[Method], path: KeyPath) -> Study:
        if not saved:
            return study
        if study.prototype_error:
            raise ConfigError((*path, "prototype_error"), "it reads old data, which `continue_from` lacks. Remove it.")
        for method in methods:
            with _blamed_on(method, study, path):
                check_continuation(saved, method)
        return study if "seeds" in study.model_fields_set else study.model_copy(update={"seeds": [saved.state.seed]})

    def _learned(self, study: Study) -> dict[str, Any]:
        return self.plan.saved[study.continue_from].state.history.tasks if study.continue_from else {}

    def _with_shipped_orders(self, study: Study, path: KeyPath) -> Study:
        orders, shipped = dict(study.orders), self.plan.catalog.orders
        for name, order in study.orders.items():
            if isinstance(order, str):
                if order not in shipped:
                    problem = unknown("shipped order", order, shipped) + " Or write a list in [brackets]."
                    raise ConfigError((*path, "orders", name), problem)
                orders[name] = shipped[order]
        return study.model_copy(update={"orders": orders})

    def _is_shipped(self, study: Study, name: str, order: Any) -> bool:
        if study.continue_from:
            return False
        shipped = [self.plan.catalog.orders.get(x) for x in (name, f"{name}_1993")]
        if order not in shipped or study.stop_after or study.dataset in self.config.datasets:
            return False
        return isinstance(order, dict) or not any(task in self.config.tasks for task in order)

    def _text_runs(
        self, study: Study, recipe: Recipe, methods: list[Method], found: list[Findings], path: KeyPath
    ) -> list[Run]:
        if study.task_aware:
            raise ConfigError((*path, "task_aware"), "it is for images: a text task's prompt names it. Remove this.")
        if study.dataset is not None:
            raise ConfigError(
                (*path, "dataset"), f"{study.recipe} is a text recipe. Remove this, or change the recipe."
            )
        orders = {
            name: validate(TaskList, tasks, (*path, "orders", name))[: study.stop_after]
            for name, tasks in study.orders.items()
        }
        for task in (learned := self._learned(study)):
            found.append(self.tasks.check(task, study.held_out, path, is_learned=True))
        for name, tasks in orders.items():
            for index, task in enumerate(tasks):
                if task in learned:
                    raise ConfigError((*path, "orders", name, index), _learned_already(task, study))
                found.append(self.tasks.check(task, study.held_out, (*path, "orders", name, index)))
        runs = []
        for (order, tasks), method, seed in product(orders.items(), methods, study.seeds):
            with _blamed_on(method, study, path):
                chain = TextChain(self.plan, study, method, seed, self.tasks)
                run = chain.run(order, tasks)
                found += chain.reading_findings(tasks)
                learner = method.parts["learner"].part
                if study.fwt and learner.old_data != "joint" and "untrained" not in learner.traits:
                    user_layers = [x for x in method.layers[len(recipe.layers) :] if not x.shipped]
                    finetune = self.resolver.build(recipe, "finetune", "finetune", user_layers)
                    alone = TextChain(self.plan, study, finetune, seed, self.tasks)
                    run.single_task = {task: alone.single_task(task) for task in tasks}
            runs.append(run)
        return runs

    def _vision_runs(
        self, study: Study, recipe: Recipe, methods: list[Method], found: list[Findings], path: KeyPath
    ) -> list[Run]:
        if study.dataset is None:
            raise ConfigError(path, f"{study.recipe} is a vision recipe, so the key 'dataset' is missing. Add it.")
        learned = frozenset(name for task in self._learned(study).values() for name in task)
        if (study.dataset, learned) not in self.image_sets:
            self.image_sets[study.dataset, learned] = ImageSet(self.plan, study.dataset, (*path, "dataset"), learned)
        images = self.image_sets[study.dataset, learned]
        read = partial(domain_order, domains=images.domains) if images.domains else read_order
        orders = {name: read(order, path=(*path, "orders", name)) for name, order in study.orders.items()}
        for name, order in orders.items():
            for label in (x for task in order for x in task if x in learned) if isinstance(order, list) else ():
                raise ConfigError((*path, "orders", name), _learned_already(label, study))
        notes: list[str] = []
        found += [images.findings, Findings(warnings=notes)]
        runs = []
        for (name, order), method, seed in product(orders.items(), methods, study.seeds):
            tasks = class_order(order, images.classes, seed, (*path, "orders", name))
            if (used := sum(map(len, tasks))) < len(images.classes):
                notes.append(f"The order {name} lists {used} of the {len(images.classes)} classes of {study.dataset}.")
            with _blamed_on(method, study, path):
                check_combination(method)
                notes += unlearned_classes(method, name, tasks[: study.stop_after], is_first=not learned)
                runs.append(VisionChain(self.plan, study, method, seed, images).run(name, tasks[: study.stop_after]))
        return runs

    def _summary(self, recipe: Recipe, method: Method, methods: list[Method]) -> MethodSummary:
        _, base = self.resolver.variant(recipe.family, method.base, ())
        shipped: dict[str, Any] = self.resolver.build(self.resolver.shipped_recipe(recipe), base, base, []).flat()
        settings = {key: value for key, value in method.flat().items() if key not in Resources.model_fields}
        parts = [chosen.part for chosen in method.parts.values()]
        given = method.given
        changed = {key: value for key, value in settings.items() if key in given and shipped.get(key, value) != value}
        if "epochs" in changed and (first := method.get(FirstSchedule)):
            changed["first_epochs"] = first.epochs(settings["epochs"])
        buffer = method.get(Exemplars)
        return MethodSummary(
            base=method.base,
            point=[x.name for x in methods if x.base == method.base].index(method.name),
            shipped=base,
            swept=method.swept,
            settings=settings,
            departures={key: value for key, value in changed.items() if key not in method.swept},
            swept_departures={key: value for key, value in changed.items() if key in method.swept},
            reads_old_data=bool(buffer) or any(part.old_data != "none" for part in parts),
            buffer=buffer.shown if buffer else None,
            carries_all_it_reads=all(part.old_data == "none" for part in parts),
            learns=not any("untrained" in part.traits for part in parts) or recipe.family == "vision",
            needs_task_id=any(
                x is True or (x and x.items() <= settings.items()) for x in (part.needs_task_id for part in parts)
            ),
            grows=any(part.grows for part in parts),
        )


def _learned_already(name: str, study: Study) -> str:
    return f"{name!r} was learned before {study.continue_from} was saved. List only the new ones."


@contextmanager
def _blamed_on(method: Method, study: Study, path: KeyPath) -> Iterator[None]:
    try:
        yield
    except ConfigError:
        raise
    except UserError as error:
        raise ConfigError((*path, "methods", study.methods.index(method.base)), f"{method.name}: {error}") from None


def _groups(study: Study, family: Family, path: KeyPath) -> dict[str, list[str]]:
    if family == "text" and not study.groups:
        return {"all": list(study.orders)}
    for group, orders in study.groups.items():
        for index, order in enumerate(orders):
            if order not in study.orders:
                raise ConfigError((*path, "groups", group, index), unknown("order", order, study.orders))
    grouped = {order for orders in study.groups.values() for order in orders}
    alone = {order: [order] for order in study.orders if order not in grouped}
    for clash in alone.keys() & study.groups.keys():
        raise ConfigError((*path, "groups", clash), "an order outside this group has the same name. Rename one.")
    return study.groups | alone
