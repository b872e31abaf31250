"""The files of a user's task, and what tells that task from any other."""

from pathlib import Path

from cl_core.config.schema import Split, Task


def files_of(task: Task) -> dict[Split, Path]:
    files: dict[Split, Path | None] = {"train": task.train, "validation": task.valid, "test": task.test}
    return {split: path for split, path in files.items() if path}


def identity_of(name: str, task: Task) -> object:
    """What decides a task's examples. Its folder may move, so only its files' names count."""
    unread = {"train", "valid", "test", "metric", "instruction", "answers", "allow"}
    files = {split: file.name for split, file in files_of(task).items()}
    return name, files, task.model_dump(mode="json", exclude=unread, exclude_defaults=True)
