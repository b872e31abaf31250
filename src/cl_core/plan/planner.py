"""Checks a config as a whole, and plans the studies that it runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from typing import Annotated, Any

from pydantic import Field

from cl_core.config.base import Distinct, Resources, validate
from cl_core.config.load import Project, located
from cl_core.config.resolve import Layer, Method, Recipe, Resolver
from cl_core.config.schema import Family, Study
from cl_core.errors import ConfigError, KeyPath, UserError, unknown
from cl_core.plan.class_orders import class_order, read_order
from cl_core.plan.images import ImageSet
from cl_core.plan.model import MethodSummary, Plan, Run, StudyPlan
from cl_core.plan.tasks import TextTasks
from cl_core.plan.text import TextChain
from cl_core.plan.vision import VisionChain, check_combination

TaskList = Annotated[Distinct[str], Field(min_length=1)]


def make_plan(project: Project) -> Plan:
    with located(project.document):
        return _Planner(project).plan_all()


class _Planner:
    def __init__(self, project: Project) -> None:
        self.config = project.config
        self.plan = Plan(project.config, project.catalog)
        self.resolver = Resolver(project.config, project.catalog)
        self.tasks = TextTasks(self.plan)
        self.image_sets: dict[str, ImageSet] = {}

    def plan_all(self) -> Plan:
        for index, name in enumerate(self.config.run):
            if name not in self.config.studies:
                raise ConfigError(("run", index), unknown("study", name, self.config.studies))
        for name in self.config.recipes:
            self.resolver.recipe(name, ("recipes", name))
        for name in self.config.run:
            self.plan.studies[name] = self._study(name, self.config.studies[name])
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
        recipe = self.resolver.recipe(study.recipe, (*path, "recipe"))
        layer = Layer(study.settings, (*path, "settings"))
        self.resolver.check_layer(recipe.family, layer)
        methods = [
            self.resolver.method(recipe, method, layer, (*path, "methods", index))
            for index, method in enumerate(study.methods)
        ]
        read = {key for method in methods for key in method.flat()}
        notes = [f"No method of this study reads the setting {key}." for key in study.settings if key not in read]
        plan_runs = self._text_runs if recipe.family == "text" else self._vision_runs
        runs = plan_runs(study, recipe, methods, notes, path)
        return StudyPlan(
            name=name,
            family=recipe.family,
            recipe=study.recipe,
            paper_recipe=self.plan.catalog.recipes[recipe.lineage[-1]].paper,
            split=study.split,
            caption=study.caption,
            groups=_groups(study, recipe.family, path),
            methods={method.name: self._summary(recipe, method) for method in methods},
            runs=runs,
            notes=list(dict.fromkeys(notes)),
        )

    def _text_runs(
        self, study: Study, recipe: Recipe, methods: list[Method], notes: list[str], path: KeyPath
    ) -> list[Run]:
        if study.dataset is not None:
            raise ConfigError((*path, "dataset"), f"{study.recipe} is a text recipe. Remove this, or change the recipe.")
        orders = {name: validate(TaskList, tasks, (*path, "orders", name)) for name, tasks in study.orders.items()}
        for name, tasks in orders.items():
            for index, task in enumerate(tasks):
                notes += self.tasks.check(task, study.split, (*path, "orders", name, index))
        runs = []
        for (order, tasks), method, seed in product(orders.items(), methods, study.seeds):
            with _blamed_on(method, study, path):
                run = TextChain(self.plan, study, method, seed, self.tasks).run(order, tasks)
                if study.fwt and method.parts["learner"].part.old_data != "joint":
                    user_layers = [x for x in method.layers[len(recipe.layers) :] if not x.shipped]
                    finetune = self.resolver.build(recipe, "finetune", "finetune", user_layers)
                    alone = TextChain(self.plan, study, finetune, seed, self.tasks)
                    run.single_task = {task: alone.single_task(task) for task in tasks}
            runs.append(run)
        return runs

    def _vision_runs(
        self, study: Study, recipe: Recipe, methods: list[Method], notes: list[str], path: KeyPath
    ) -> list[Run]:
        if study.dataset is None:
            raise ConfigError(path, f"{study.recipe} is a vision recipe, so the key 'dataset' is missing. Add it.")
        orders = {name: read_order(order, (*path, "orders", name)) for name, order in study.orders.items()}
        if study.dataset not in self.image_sets:
            self.image_sets[study.dataset] = ImageSet(self.plan, study.dataset, (*path, "dataset"))
        images = self.image_sets[study.dataset]
        notes += images.notes
        runs = []
        for (name, order), method, seed in product(orders.items(), methods, study.seeds):
            tasks = class_order(order, images.classes, seed, (*path, "orders", name))
            if (used := sum(map(len, tasks))) < len(images.classes):
                notes.append(f"The order {name} lists {used} of the {len(images.classes)} classes of {study.dataset}.")
            with _blamed_on(method, study, path):
                check_combination(method)
                runs.append(VisionChain(self.plan, study, method, seed, images).run(name, tasks))
        return runs

    def _summary(self, recipe: Recipe, method: Method) -> MethodSummary:
        _, base = self.resolver.variant(recipe.family, method.name, ())
        shipped: dict[str, Any] = self.resolver.build(self.resolver.shipped_recipe(recipe), base, base, []).flat()
        settings = {key: value for key, value in method.flat().items() if key not in Resources.model_fields}
        parts = [chosen.part for chosen in method.parts.values()]
        return MethodSummary(
            settings=settings,
            departures={key: value for key, value in settings.items() if shipped.get(key, value) != value},
            reads_old_data=any(part.old_data != "none" for part in parts),
            needs_task_id=any(part.needs_task_id for part in parts),
            grows=any(part.grows for part in parts),
        )


@contextmanager
def _blamed_on(method: Method, study: Study, path: KeyPath) -> Iterator[None]:
    try:
        yield
    except ConfigError:
        raise
    except UserError as error:
        raise ConfigError((*path, "methods", study.methods.index(method.name)), f"{method.name}: {error}") from None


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
