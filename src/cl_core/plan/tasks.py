"""Plans the steps that prepare text tasks. Users' files are read now, so that a fault stops the run before training."""

from cl_core.config.parts import PartSetting
from cl_core.config.schema import Split, Task
from cl_core.errors import ConfigError, KeyPath, UserError, unknown
from cl_core.metrics.text import check_references, find_metric
from cl_core.plan.model import Plan
from cl_core.store.steps import Ref
from cl_core.text.data.prepare import PAPER_SIZES, content_digest, user_split
from cl_core.text.data.selection import Pools, Selection
from cl_core.text.data.user_tasks import user_pools
from cl_core.text.steps import PrepareText, TextDataContext, TextDataParents, UserFiles


class TextTasks:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._tasks: dict[str, Task] = {}
        self._pools: dict[tuple[str, Split], Pools] = {}
        self._notes: dict[tuple[str, Split], list[str]] = {}
        self._steps: dict[tuple[object, ...], Ref[PrepareText]] = {}

    def check(self, name: str, scored: Split, path: KeyPath) -> list[str]:
        """Read the task, and return what the user should know about it."""
        if (name, scored) not in self._notes:
            task = self._tasks[name] = self._definition(name, path)
            notes = self._notes[name, scored] = []
            try:
                find_metric(task.metric)
            except UserError as error:
                raise ConfigError(("tasks", name, "metric"), str(error)) from None
            if not task.base:
                try:
                    pools = self._pools[name, scored] = user_pools(
                        task, scored, self.plan.config.data_folder, notes.append
                    )
                    check_references(task.metric, [target for example in pools[scored] for target in example.targets])
                except (UserError, OSError) as error:
                    raise ConfigError(("tasks", name), str(error)) from None
                trained = {example.input for example in pools["train"]}
                if shared := sum(example.input in trained for example in pools[scored]):
                    notes.append(f"{name}: {shared} of {len(pools[scored])} {scored} inputs are also training inputs.")
        return self._notes[name, scored]

    def metric(self, name: str) -> str:
        return self._tasks[name].metric

    def step(self, name: str, split: Split, scored: Split, limit: int | None) -> Ref[PrepareText]:
        arguments = (name, split, scored, limit)
        if arguments not in self._steps:
            make = self._shipped_step if self._tasks[name].base else self._user_step
            self._steps[arguments] = self.plan.add(make(*arguments))
        return self._steps[arguments]

    def _definition(self, name: str, path: KeyPath) -> Task:
        user, shipped = self.plan.config.tasks, self.plan.catalog.tasks
        if name not in user and name not in shipped:
            raise ConfigError(path, unknown("task", name, {*user, *shipped}) + " Or define it under `tasks`.")
        task = user.get(name) or Task(base=name)
        if not task.base:
            return task
        if task.base not in shipped:
            raise ConfigError(("tasks", name, "base"), unknown("shipped task", task.base, shipped))
        inherited = {"metric", "labels", "underscores"} - task.model_fields_set
        return task.model_copy(update={key: getattr(shipped[task.base], key) for key in inherited})

    def _user_step(self, name: str, split: Split, scored: Split, limit: int | None) -> PrepareText:
        task = self._tasks[name]
        content = content_digest(user_split(task, self._pools[name, scored], split, limit))
        user = UserFiles(task=task.model_dump(mode="json", exclude_unset=True), split=split, scored=scored, limit=limit)
        context = TextDataContext(data=str(self.plan.config.data_folder), user=user)
        return PrepareText(label=name, context=context, task=name, content=content)

    def _shipped_step(self, name: str, split: Split, scored: Split, limit: int | None) -> PrepareText:
        task, catalog = self._tasks[name], self.plan.catalog
        entry = catalog.tasks[str(task.base)]
        paths = [path for paths in entry.files.values() for path in paths]
        downloads = {path: catalog.downloads[path] for path in paths}
        converter = {"class": f"cl_core.text.data.converters.{entry.converter}", "options": entry.options}
        return PrepareText(
            label=f"{name}-{split}",
            parents=TextDataParents(files={path: self.plan.download(path) for path in paths}),
            context=TextDataContext(data=str(self.plan.config.data_folder), downloads=downloads),
            task=name,
            converter=PartSetting.model_validate(converter),
            files={str(part): files for part, files in entry.files.items()},
            selection=Selection.of(task),
            split=split,
            limit=limit or entry.sizes.get(split, PAPER_SIZES[split]),
        )
