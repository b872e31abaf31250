"""How a study's methods appear in tables and figures: their names and their colours. Neither enters a key."""

from collections import Counter
from itertools import count

from cl_core.config.catalog import Catalog
from cl_core.config.schema import Config, Study
from cl_core.errors import ConfigError, KeyPath, unknown
from cl_core.plan.model import StudyPlan


def shown_names(study: Study, plan: StudyPlan, config: Config, catalog: Catalog, path: KeyPath) -> dict[str, str]:
    """A shipped method has its paper's name. A variant has the name that the user gave it."""
    shipped = catalog.methods_of(plan.family)
    own = {x: shipped[x].name or x for x in study.methods if x in shipped and "base" not in config.methods.get(x, {})}
    learned = {task for run in plan.runs for task in run.tasks}
    tasks = {study.dataset, *study.probes, *learned, *config.tasks, *catalog.tasks}
    known = {*study.methods, *study.orders, *study.groups, *plan.groups, *study.sweep}
    if name := min(study.names.keys() - known - tasks, default=None):
        raise ConfigError((*path, "names", name), unknown("method, order or group", name, known))
    # A paper's name gives way to a variant that is already called so.
    taken = {study.names.get(x, x) for x in study.methods if x in study.names or x not in own}
    names = {method: name for method, name in own.items() if name not in taken} | study.names
    below = {x.shipped for x in plan.methods.values()} - {*study.methods, *study.orders, *plan.groups, *tasks}
    names = {x: shipped[x].name or x for x in sorted(below)} | names
    for alike in (study.methods, study.orders, plan.groups):
        for name, times in Counter(names.get(x, x) for x in alike).items():
            if times > 1:
                raise ConfigError((*path, "names"), f"{times} rows would be called {name!r}. Give each its own name.")
    return names


def colour_numbers(config: Config) -> dict[str, int]:
    """A method has one number in all of a config's studies, and never that of a method which it stands beside."""
    numbers: dict[str, int] = {}
    for method in (x for study in config.studies.values() for x in study.methods if x not in numbers):
        beside = {numbers.get(x) for study in config.studies.values() if method in study.methods for x in study.methods}
        numbers[method] = next(number for number in count() if number not in beside)
    return numbers
