"""Plans all runs of a text study."""

from itertools import product
from typing import Annotated

from pydantic import Field

from cl_core.config.base import Distinct, validate
from cl_core.config.resolve import Resolver
from cl_core.errors import ConfigError
from cl_core.plan.grid import Grid, blamed_on, blamed_on_key
from cl_core.plan.model import Plan, Run
from cl_core.text.planning.chain import TextChain
from cl_core.text.planning.labels import StudyLabels
from cl_core.text.planning.overlap import Overlaps
from cl_core.text.planning.tasks import TextTasks

TaskList = Annotated[Distinct[str], Field(min_length=1)]


def text_runs(grid: Grid, plan: Plan, data: TextTasks, resolver: Resolver) -> list[Run]:
    study, path = grid.study, grid.path
    if study.task_aware:
        raise ConfigError((*path, "task_aware"), "it is for images: a text task's prompt names it. Remove this.")
    if key := min(study.model_fields_set & {"scenario", "online", "scores_per_task"}, default=None):
        raise ConfigError((*path, key), f"it is for images, and {study.recipe} is a text recipe. Remove this.")
    if study.dataset is not None:
        raise ConfigError((*path, "dataset"), f"{study.recipe} is a text recipe. Remove this, or change the recipe.")
    orders = {
        name: validate(TaskList, x, (*path, "orders", name))[: study.stop_after] for name, x in study.orders.items()
    }
    labels = StudyLabels(data, study, plan.saved[study.continue_from] if study.continue_from else None)
    scored, rename, named = study.held_out, labels.rename, [*grid.learned, *(x for own in orders.values() for x in own)]
    with blamed_on_key((*path, "rename")):
        grid.found.extend(data.check(task, scored, rename, path, is_learned=True) for task in grid.learned)
        for name, tasks in orders.items():
            grid.refuse_learned(tasks, grid.learned, name)
            grid.found.extend(data.check(x, scored, rename, (*path, "orders", name, at)) for at, x in enumerate(tasks))
        labels.check_rename(named)
    runs = []
    for (order, tasks), method, seed in product(orders.items(), grid.methods, study.seeds):
        with blamed_on(method, study, path):
            chain, learner = TextChain(plan, study, method, seed, data, labels), method.parts["learner"].part
            chain.order_length = len(grid.learned) + len(study.orders[order])
            runs.append(chain.run(order, tasks))
            grid.found.extend(chain.reading_findings(tasks))
            if study.fwt and learner.old_data != "joint" and "untrained" not in learner.traits and not chain.embeds:
                user_layers = [x for x in method.layers[len(grid.recipe.layers) :] if not x.shipped]
                finetune = resolver.build(grid.recipe, "finetune", "finetune", user_layers)
                alone = TextChain(plan, study, finetune, seed, data, labels)
                runs[-1].single_task = {task: alone.single_task(task) for task in tasks}
    with blamed_on_key((*path, "rename")):
        labels.check_known(named, is_whole=not (study.stop_after or plan.config.only.orders))
    overlaps, choices = (
        Overlaps(data, study),
        {x for method in grid.methods if (x := method.flat().get("label_choice"))},
    )
    for tasks in orders.values():
        grid.found.extend(overlaps.of_order([*grid.learned, *tasks]))
        grid.found.extend(labels.findings([*grid.learned, *tasks], choices))
    return runs
