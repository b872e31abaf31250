"""Lets a local job go on with the short steps that follow its own, since starting a process costs more than they do.

Each is still stored by itself, and still has its job, which then only takes over its log. One that fails is left to
that job, so that its error shows under its own name.
"""

from collections import Counter
from collections.abc import Collection

from cl_core.launch.specs import Followers
from cl_core.plan.cost.effort import CPU, effort_of
from cl_core.plan.model import Plan

SHORT_SECONDS = 6
"""By the shipped rate of one CPU core."""


def followers_of(plan: Plan, scheduled: Collection[str]) -> dict[str, Followers]:
    found: dict[str, Followers] = {}
    # A plug-in may keep state in its module, which must not depend on which steps share a process.
    own = {name: x for name, x in plan.steps.items() if name in scheduled and not any(part.code for part in x.parts)}
    learners = Counter(x for name in scheduled if plan.steps[name].trains for x in plan.steps[name].roles.values())
    for step in sorted((x for x in own.values() if x.uses_torch), key=lambda x: not x.trains):
        parents = [x for x in step.roles.values() if x in scheduled]
        models = [plan.steps[x] for x in parents if plan.steps[x].uses_torch]
        # Where training forks, the branches run side by side.
        is_branch = step.trains and any(learners[x.id] > 1 for x in models)
        if not is_branch and CPU.seconds(effort_of(plan, step)) < SHORT_SECONDS:
            for parent in (x for x in models if x.id in own and x.context.resources == step.context.resources):
                found.setdefault(parent.id, {})[step.id] = parents
    return found
