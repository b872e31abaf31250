"""Checks a config as a whole, and plans the studies that it runs."""

import re
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from cl_core import migrate
from cl_core.config.load import Project
from cl_core.config.resolve import Layer, Method, Recipe, Resolver
from cl_core.config.schema import PATH_VARIABLE, Family, Study
from cl_core.config.yaml_file import located
from cl_core.data.findings import Findings
from cl_core.errors import ConfigError, KeyPath, UserError, unknown
from cl_core.plan import only
from cl_core.plan.continuing import check_continuation, with_saved_latent, with_saved_offers
from cl_core.plan.grid import Grid, blamed_on
from cl_core.plan.looks import colour_numbers, shown_names
from cl_core.plan.model import Plan, Run, StudyPlan
from cl_core.plan.summaries import summary_of
from cl_core.plan.views import plan_views
from cl_core.store.saved import SavedState
from cl_core.store.steps import Ref
from cl_core.store.store import Store
from cl_core.text.planning.runs import text_runs
from cl_core.text.planning.tasks import TextTasks
from cl_core.vision.kinds import TrainEncoder
from cl_core.vision.planning.class_orders import read_order
from cl_core.vision.planning.encoders import as_published
from cl_core.vision.planning.images import ImageSet
from cl_core.vision.planning.runs import vision_runs
from cl_core.vision.planning.scenarios import usual_scenario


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
        if name := next((name for name in self.config.trackers.chosen() if not find_spec(name)), ""):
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
        saved = self._saved(study, recipe, path)
        methods = self._methods(study, recipe, saved, path)
        found = [Findings(warnings=_unread_settings(study, methods, path))]
        methods = [method for method in methods if only.kept([method.base], self.config.only.methods)]
        whole = self._with_shipped_orders(self._continued(study, saved, methods, path), path)
        if not (given := only.narrowed(whole, self.config.only)).seeds:
            raise ConfigError(("only", "seeds"), f"{name} goes on under the seed {whole.seeds[0]}. Add that.")
        grid = Grid(given, recipe, methods, path, saved.state.history.tasks if saved else {}, found)
        plan = self._described(name, study, grid, self._runs(grid))
        plan.narrowing = only.narrowing(whole, self.config.only)
        plan.names = shown_names(study, plan, self.config, self.plan.catalog, path)
        plan_views(whole, plan, self.root, path)
        return plan

    def _methods(self, study: Study, recipe: Recipe, saved: SavedState | None, path: KeyPath) -> list[Method]:
        """One for each point of the sweep."""
        layer, methods = Layer(study.settings, (*path, "settings")), []
        self.resolver.check_layer(recipe.family, layer)
        is_vision = recipe.family == "vision"
        if study.online and is_vision:
            layer = replace(layer, values={"epochs": 1, "first_epochs": 1, **layer.values})
        network = saved.store.step(Ref[TrainEncoder](saved.state.model)).network if saved and is_vision else None
        for index, name in enumerate(study.methods):
            method = self.resolver.method(recipe, name, layer, (*path, "methods", index))
            for point in self.resolver.swept(recipe, method, study.sweep, (*path, "sweep")):
                with blamed_on(point, study, path):
                    published = as_published(point, self.config.data_folder, network)
                    methods.append(with_saved_offers(with_saved_latent(published, saved), saved))
        return methods

    def _runs(self, grid: Grid) -> list[Run]:
        if grid.study.refit and not grid.study.pick:
            raise ConfigError((*grid.path, "refit"), "this does nothing without `pick`. Remove it.")
        is_text = grid.recipe.family == "text"
        runs = (
            text_runs(grid, self.plan, self.tasks, self.resolver)
            if is_text
            else vision_runs(grid, self.plan, self._image_set)
        )
        if grid.study.refit:
            off = dict.fromkeys(["refit", "fwt", "prototype_error"], False)
            tuning = grid.study.model_copy(update=off | {"split": "validation", "pick": None, "figures": {}})
            for run, other in zip(runs, self._runs(replace(grid, study=tuning)), strict=True):
                run.selection = other.evaluations
        return runs

    def _image_set(self, name: str, learned: frozenset[str], path: KeyPath) -> ImageSet:
        if (name, learned) not in self.image_sets:
            self.image_sets[name, learned] = ImageSet(self.plan, name, path, learned)
        return self.image_sets[name, learned]

    def _described(self, name: str, study: Study, grid: Grid, runs: list[Run]) -> StudyPlan:
        """`study` is as the user wrote it, and the grid's is what `only` left."""
        recipe, given, methods, found = grid.recipe, grid.study, grid.methods, grid.found
        groups = _groups(study, grid.path) if study.groups or recipe.family != "text" else self._same_tasks(study)
        return StudyPlan(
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
            methods={method.name: summary_of(self.resolver, recipe, method, methods) for method in methods},
            runs=runs,
            notes=list(dict.fromkeys(note for x in found for note in (*x.warnings, *x.cautions))),
            cautions=list(dict.fromkeys(caution for x in found for caution in x.cautions)),
            origins={x.name: x.origins[study.split] for x in found if study.split in x.origins},
            lacks_held_out=bool(study.pick) and not study.refit and any(x.cuts_validation for x in found),
            colours={x: number for x, number in colour_numbers(self.config).items() if x in study.methods},
            sections=study.sections,
            task_aware=study.task_aware,
            online=study.online,
            stops=study.stops_within_task,
            image_names={
                x.images: self.plan.image_names[x.images]
                for x in runs
                if x.images and x.images in self.plan.image_names
            },
        )

    def _same_tasks(self, study: Study) -> dict[str, list[str]]:
        """Only orders of the same tasks can be averaged."""
        alike: dict[frozenset[str], list[str]] = {}
        for name, order in study.orders.items():
            tasks = self.plan.catalog.orders[order] if isinstance(order, str) else order
            # An order that `only` leaves out has not been checked.
            learned = tasks[: study.stop_after] if isinstance(tasks, list) else [tasks]
            alike.setdefault(frozenset(map(str, learned)), []).append(name)
        return {"all" if len(alike) == 1 else " + ".join(orders): orders for orders in alike.values()}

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
            with blamed_on(method, study, path):
                check_continuation(saved, method)
        return study if "seeds" in study.model_fields_set else study.model_copy(update={"seeds": [saved.state.seed]})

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
        if study.scenario and study.scenario != usual_scenario(read_order(order, ())):
            return False
        return isinstance(order, dict) or not any(task in self.config.tasks for task in order)


def _unread_settings(study: Study, methods: list[Method], path: KeyPath) -> list[str]:
    read = {key for method in methods for key in method.read}
    if swept := study.sweep.keys() - read:
        raise ConfigError((*path, "sweep", min(swept)), "no method of this study reads this setting. Remove it.")
    return [f"No method of this study reads the setting {key}." for key in study.settings if key not in read]


def _groups(study: Study, path: KeyPath) -> dict[str, list[str]]:
    for group, orders in study.groups.items():
        for index, order in enumerate(orders):
            if order not in study.orders:
                raise ConfigError((*path, "groups", group, index), unknown("order", order, study.orders))
    grouped = {order for orders in study.groups.values() for order in orders}
    alone = {order: [order] for order in study.orders if order not in grouped}
    if clash := min(alone.keys() & study.groups.keys(), default=None):
        raise ConfigError((*path, "groups", clash), "an order outside this group has the same name. Rename one.")
    return study.groups | alone
