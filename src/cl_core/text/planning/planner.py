"""What planning asks of text studies."""

from dataclasses import replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from cl_core.config.base import Distinct, validate
from cl_core.config.resolve import Method
from cl_core.config.schema import Study
from cl_core.config.text import CUTS, Backbone, Embedding, Latent, TextTraining
from cl_core.data.findings import Findings
from cl_core.data.models import folder_digest
from cl_core.plan.family import Planner
from cl_core.plan.grid import Grid, blamed_on, blamed_on_key
from cl_core.plan.model import Run
from cl_core.store.saved import SavedState
from cl_core.text.model.backbones import backbone_type
from cl_core.text.planning.chain import TextChain
from cl_core.text.planning.labels import StudyLabels
from cl_core.text.planning.overlap import Overlaps
from cl_core.text.planning.probes import check_overlap, read_probes
from cl_core.text.planning.tasks import TextTasks

TaskList = Annotated[Distinct[str], Field(min_length=1)]
LATENT_FORM = ("latent_size", "latent_scale", "kl_per_token", "kl_free_nats", "kl_free_leak", "bag_of_words_weight")


class TextPlanner(Planner):
    fixed_settings = frozenset(Backbone.model_fields.keys() - {"dropout"} - CUTS).union(
        ["peft_rank", "peft_layers", "peft_scale"],
        ["latent_size", "latent_scale", "bag_of_words_weight"],
        ["sentence_prompt"],
    )

    @cached_property
    def tasks(self) -> TextTasks:
        return TextTasks(self.plan)

    def runs(self, grid: Grid) -> list[Run]:
        study, path, plan, data = grid.study, grid.path, self.plan, self.tasks
        orders = {
            name: validate(TaskList, x, (*path, "orders", name))[: study.stop_after] for name, x in study.orders.items()
        }
        labels = StudyLabels(data, study, plan.saved[study.continue_from] if study.continue_from else None)
        scored, rename = study.held_out, labels.rename
        named = [*grid.learned, *(x for own in orders.values() for x in own)]
        with blamed_on_key((*path, "rename")):
            grid.found.extend(data.check(task, scored, rename, path, is_learned=True) for task in grid.learned)
            for name, tasks in orders.items():
                grid.refuse_learned(tasks, grid.learned, name)
                grid.found.extend(
                    data.check(x, scored, rename, (*path, "orders", name, at)) for at, x in enumerate(tasks)
                )
            labels.check_rename(named)
        runs, probes = [], list(read_probes(data, study, named, path))
        for (order, tasks), method, seed in product(orders.items(), grid.methods, study.seeds):
            with blamed_on(method, study, path):
                chain, learner = TextChain(plan, study, method, seed, data, labels), method.parts["learner"].part
                chain.order_length = len(grid.learned) + len(study.orders[order])
                grid.found.append(chain.take_probes(probes))
                runs.append(chain.run(order, tasks))
                grid.found.append(Findings(warnings=chain.notes))
                grid.found.extend(chain.reading_findings(tasks))
                trains_in_turn = learner.old_data != "joint" and "untrained" not in learner.traits
                if study.fwt and trains_in_turn and chain.type.writes_answers:
                    user_layers = [x for x in method.layers[len(grid.recipe.layers) :] if not x.shipped]
                    finetune = self.resolver.build(grid.recipe, "finetune", "finetune", user_layers)
                    alone = TextChain(plan, study, finetune, seed, data, labels)
                    runs[-1].single_task = {task: alone.single_task(task) for task in tasks}
        with blamed_on_key((*path, "rename")):
            labels.check_known(named, is_whole=not (study.stop_after or plan.config.only.orders))
        overlaps = Overlaps(data, study)
        choices = {x for method in grid.methods if (x := method.flat().get("label_choice"))}
        for tasks in orders.values():
            grid.found.extend(overlaps.of_order([*grid.learned, *tasks]))
            grid.found.extend(labels.findings([*grid.learned, *tasks], choices))
        for probe in probes:
            check_overlap(probe, data, study, named)
            grid.found.append(probe.findings)
        return runs

    def adjusted(self, method: Method, saved: SavedState | None) -> Method:
        if embedding := method.get(Embedding):
            groups = {name: x for name, x in method.groups.items() if name != TextTraining.group}
            method = replace(method, groups=groups).having(embedding.as_backbone(method[Backbone]))
        if not saved or Latent not in method:
            return method
        # A VAE goes on in the form that it was saved in, which need not be the recipe's. What the user wrote wins.
        before = Latent(**{name: x for name, x in saved.state.settings.items() if name in LATENT_FORM})
        kept = {name: getattr(before, name) for name in LATENT_FORM if name not in method.given}
        return method.having(method[Latent].model_copy(update=kept))

    def without_effect(self, method: Method) -> set[str]:
        unread = set(backbone_type(method[Backbone], Embedding in method).unread)
        if "untrained" in method.parts["learner"].part.traits:
            unread |= TextTraining.model_fields.keys()
        return unread

    def is_as_saved(self, saved: SavedState, name: str, value: Any) -> bool:
        before = saved.state.settings.get(name)
        match name:
            case "backbone" if saved.backbone and (folder := Path(value).expanduser()).is_dir():
                return folder_digest(folder.absolute()) == folder_digest(saved.backbone)
            case "backbone":  # The state holds the model, so a folder that is named need not exist.
                return before in (value, Path(value).name)
            case "task_prompts":
                return all(
                    x == (before or {}).get(task) for task, x in value.items() if task in saved.state.history.tasks
                )
            case "bag_of_words_weight":
                return bool(before) == bool(value)
        return super().is_as_saved(saved, name, value)

    def default_groups(self, study: Study) -> dict[str, list[str]]:
        """Only orders of the same tasks can be averaged."""
        alike: dict[frozenset[str], list[str]] = {}
        for name, order in study.orders.items():
            tasks = self.plan.catalog.orders[order] if isinstance(order, str) else order
            # An order that `only` leaves out has not been checked.
            learned = tasks[: study.stop_after] if isinstance(tasks, list) else [tasks]
            alike.setdefault(frozenset(map(str, learned)), []).append(name)
        return {"all" if len(alike) == 1 else " + ".join(orders): orders for orders in alike.values()}

    def is_as_shipped(self, study: Study, order: Any) -> bool:
        return not any(task in self.plan.config.tasks for task in order)
