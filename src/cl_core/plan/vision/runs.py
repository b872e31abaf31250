"""Plans all runs of a vision study."""

from collections.abc import Callable
from itertools import product

from cl_core.config.schema import Distortions
from cl_core.data.findings import Findings
from cl_core.errors import ConfigError, KeyPath
from cl_core.plan.grid import Grid, blamed_on
from cl_core.plan.model import Plan, Run
from cl_core.plan.vision.chain import VisionChain
from cl_core.plan.vision.class_orders import class_order, domain_order, read_order, sorted_classes
from cl_core.plan.vision.combinations import check_combination, unlearned_classes
from cl_core.plan.vision.images import ImageSet
from cl_core.plan.vision.scenarios import Scenario, can_stop_within_task, check_one_pass
from cl_core.vision.data.distortions import domain_names


def vision_runs(grid: Grid, plan: Plan, image_set: Callable[[str, frozenset[str], KeyPath], ImageSet]) -> list[Run]:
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
        grid.refuse_learned((x for task in order for x in task) if isinstance(order, list) else (), learned, name)
    grid.found.extend([images.findings, Findings(warnings=notes)])
    runs = []
    for (name, order), method, seed in product(orders.items(), grid.methods, study.seeds):
        answers = sorted_classes({x.partition("/")[2] for x in images.origin.classes}) if images.domains else None
        if isinstance(order, Distortions):
            answers = images.origin.classes
            tasks = [[f"{domain}/{x}" for x in answers] for domain in domain_names(order, seed, len(grid.learned))]
        else:
            tasks = class_order(order, images.classes, seed, (*path, "orders", name))
        if (used := sum(map(len, tasks))) < len(images.classes):
            notes.append(f"The order {name} lists {used} of the {len(images.classes)} classes of {study.dataset}.")
        kind = study.scenario or ("domain" if isinstance(order, Distortions) else "class")
        saved = plan.saved[study.continue_from] if study.continue_from else None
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
            runs.append(VisionChain(plan, study, method, seed, images, scenario).run(name, tasks[: study.stop_after]))
    return runs
