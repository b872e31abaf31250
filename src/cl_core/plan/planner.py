"""Checks a config as a whole, and plans the studies that it runs."""

import re
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from cl_core import migrate
from cl_core.config.code import import_object
from cl_core.config.families import Family, families
from cl_core.config.load import Project
from cl_core.config.resolve import Method, Recipe, Resolver
from cl_core.config.schema import PATH_VARIABLE, Study
from cl_core.config.yaml_file import located
from cl_core.data.findings import Findings
from cl_core.errors import ConfigError, KeyPath, UserError, unknown
from cl_core.plan import only
from cl_core.plan.continuing import check_continuation
from cl_core.plan.display_names import colour_numbers, shown_names
from cl_core.plan.family import Planner
from cl_core.plan.grid import Grid, blamed_on
from cl_core.plan.methods import methods_of, unread_settings
from cl_core.plan.model import Plan, Run, StudyPlan
from cl_core.plan.summaries import summary_of
from cl_core.plan.views import plan_views
from cl_core.store.saved import SavedState
from cl_core.store.store import Store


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
        self.planners: dict[str, Planner] = {
            name: import_object(family.planner)(self.plan, self.resolver) for name, family in families().items()
        }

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
        for family in families().values():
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
        _check_keys(study, recipe.family, path)
        methods = methods_of(study, recipe, saved, self.planners[recipe.family.name], path)
        found = [Findings(warnings=unread_settings(study, methods, path))]
        methods = [method for method in methods if only.kept([method.base], self.config.only.methods)]
        whole = self._with_shipped_orders(self._continued(study, recipe.family, saved, methods, path), path)
        if not (given := only.narrowed(whole, self.config.only)).seeds:
            raise ConfigError(
                ("only", "seeds"), f"{name} continues a saved state with the seed {whole.seeds[0]}. Add that seed."
            )
        grid = Grid(given, recipe, methods, path, saved.state.history.tasks if saved else {}, found)
        plan = self._described(name, study, grid, self._runs(grid))
        plan.narrowing = only.narrowing(whole, self.config.only)
        plan.names = shown_names(study, plan, self.config, self.plan.catalog, path)
        plan_views(whole, plan, self.root, path)
        return plan

    def _runs(self, grid: Grid) -> list[Run]:
        if grid.study.refit and not grid.study.pick:
            raise ConfigError((*grid.path, "refit"), "this does nothing without `pick`. Remove it.")
        runs = self.planners[grid.recipe.family.name].runs(grid)
        if grid.study.refit:
            off = dict.fromkeys(["refit", "fwt", "prototype_error"], False)
            tuning = grid.study.model_copy(
                update=off | {"split": "validation", "pick": None, "figures": {}, "probes": []}
            )
            for run, other in zip(runs, self._runs(replace(grid, study=tuning)), strict=True):
                run.selection = other.evaluations
        return runs

    def _described(self, name: str, study: Study, grid: Grid, runs: list[Run]) -> StudyPlan:
        """`study` is as the user wrote it, and the grid's is what `only` left."""
        recipe, given, methods, found = grid.recipe, grid.study, grid.methods, grid.found
        planner = self.planners[recipe.family.name]
        groups = _groups(study, grid.path) if study.groups else planner.default_groups(study)
        image_names = self.plan.image_names
        return StudyPlan(
            name=name,
            family=recipe.family.name,
            recipe=study.recipe,
            paper_recipe=recipe.lineage[-1] if self.plan.catalog.recipes[recipe.lineage[-1]].paper else None,
            paper_orders=[x for x, own in given.orders.items() if self._is_shipped(study, x, own, planner)],
            dataset=study.dataset,
            pick=study.pick,
            split=study.split,
            caption=study.caption,
            groups={group: own for group, x in groups.items() if (own := only.kept(x, given.orders))},
            methods={x.name: planner.completed(summary_of(self.resolver, recipe, x, methods), x) for x in methods},
            runs=runs,
            notes=list(dict.fromkeys(note for x in found for note in (*x.warnings, *x.cautions))),
            cautions=list(dict.fromkeys(caution for x in found for caution in x.cautions)),
            origins={x.name: x.origins[study.split] for x in found if study.split in x.origins},
            lacks_held_out=bool(study.pick) and not study.refit and any(x.cuts_validation for x in found),
            colours={x: number for x, number in colour_numbers(self.config).items() if x in study.methods},
            sections=study.sections,
            task_aware=study.task_aware,
            online=study.online,
            probes=study.probes,
            stops=study.stops_within_task,
            image_names={x.images: image_names[x.images] for x in runs if x.images and x.images in image_names},
        )

    def _saved(self, study: Study, recipe: Recipe, path: KeyPath) -> SavedState | None:
        if not (folder := study.continue_from):
            return None
        try:
            saved = self.plan.saved[folder] = self.plan.saved.get(folder) or migrate.open_state(folder, self.plan.store)
            saved.check_fits(self.plan.store)
            if saved.state.family != recipe.family.name:
                raise UserError(f"{folder} is a {saved.state.family} run, and {study.recipe} is not. Change `recipe`.")
        except (UserError, OSError) as error:
            raise ConfigError((*path, "continue_from"), str(error)) from None
        return saved

    def _continued(
        self, study: Study, family: Family, saved: SavedState | None, methods: list[Method], path: KeyPath
    ) -> Study:
        if not saved:
            return study
        if study.prototype_error:
            raise ConfigError(
                (*path, "prototype_error"),
                "this setting needs the old tasks' data, which a run under `continue_from` lacks. Remove it.",
            )
        for method in methods:
            with blamed_on(method, study, path):
                check_continuation(saved, method, family.role, self.planners[family.name])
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

    def _is_shipped(self, study: Study, name: str, order: Any, planner: Planner) -> bool:
        shipped = [self.plan.catalog.orders.get(x) for x in (name, f"{name}_1993")]
        is_whole = not (study.continue_from or study.stop_after)
        return order in shipped and is_whole and planner.is_as_shipped(study, order)


def _check_keys(study: Study, own: Family, path: KeyPath) -> None:
    for family in families().values():
        if key := next((x for x in family.study_keys if getattr(study, x) and x not in own.study_keys), None):
            problem = f"this key is for {family.subject}, and {study.recipe} is a {own.name} recipe."
            raise ConfigError((*path, key), f"{problem} Remove this, or change the recipe.")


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
