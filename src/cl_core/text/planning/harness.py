"""Finds a task of lm-evaluation-harness."""

from dataclasses import replace
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from cl_core.config.schema import Task
from cl_core.errors import UserError, unknown
from cl_core.text.data.harness_files import content_of
from cl_core.text.kinds import HarnessTask


def harness_task(task: Task) -> tuple[HarnessTask, str | None]:
    """With the path of a user's YAML file."""
    if not find_spec("lm_eval"):
        raise UserError("lm-evaluation-harness is not installed. Install cl-core's extra `lm_eval`.")
    found = HarnessTask(version=version("lm_eval"), limit=task.limit, num_fewshot=task.num_fewshot)
    if not (name := str(task.lm_eval)).endswith((".yaml", ".yml")):
        return replace(found, name=name), None
    file = Path(name).expanduser().absolute()
    return replace(found, content=content_of(file)), str(file)


def check_name(name: str) -> None:
    """It takes seconds, since the harness reads all its tasks."""
    if name not in (known := _known_names()):
        raise UserError(f"{unknown('task or group of the harness', name, known)} Or give the path of a YAML file.")


@cache
def _known_names() -> set[str]:
    from lm_eval.tasks import TaskManager

    return {*(manager := TaskManager()).all_subtasks, *manager.all_groups}
