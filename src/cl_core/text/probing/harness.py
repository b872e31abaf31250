"""Runs a task of lm-evaluation-harness on a method's model, through the harness's own wrapper for transformers."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import lm_eval
import torch
from lm_eval.models.huggingface import HFLM
from lm_eval.tasks import TaskManager

from cl_core.errors import UserError, unknown
from cl_core.files import temporary_folder
from cl_core.store.steps import ProbeScore
from cl_core.text.kinds import HarnessTask
from cl_core.text.method import TextMethod
from cl_core.text.model.sequences import Encoded

BATCH_SIZE = 4
SHARES = r"acc|acc_\w+|exact_match|\w+_acc"
"""The harness gives these from 0 to 1, and our tables from 0 to 100."""


class MethodModel(HFLM):
    """A method that chooses modules for each input gets the requests one by one, and chooses by their context."""

    def __init__(self, method: TextMethod) -> None:
        self.method = method
        with temporary_folder() as folder:
            method.lm.template.tokenizer.save(folder)
            super().__init__(pretrained=method.lm.model, tokenizer=str(folder), batch_size=BATCH_SIZE)

    def _loglikelihood_tokens(self, requests: list[Any], *arguments: Any, **options: Any) -> list[Any]:
        # A text that is scored whole has only the start token for a context.
        contexts = [context if len(context) > 1 else context + rest for _, context, rest in requests]
        return self._readied(partial(super()._loglikelihood_tokens, disable_tqdm=True), requests, contexts)

    def generate_until(self, requests: list[Any], *arguments: Any, **options: Any) -> list[Any]:
        contexts = [self.tok_encode(request.args[0]) for request in requests]
        return self._readied(partial(super().generate_until, disable_tqdm=True), requests, contexts)

    def _readied(
        self, run: Callable[[list[Any]], list[Any]], requests: list[Any], contexts: Sequence[list[int]]
    ) -> list[Any]:
        if type(self.method).readied is TextMethod.readied:
            return run(requests)
        results = []
        for request, context in zip(requests, contexts, strict=True):
            tokens = context[-self.max_length :]
            for _ in self.method.readied_for_any([Encoded("", tokens, 0, len(tokens), len(tokens))]):
                self.method.lm.owners = torch.zeros(1, 1, dtype=torch.long, device=self.device)
                results += run([request])
        return results


def harness_score(method: TextMethod, wanted: HarnessTask, file: str | None, metric: str | None) -> ProbeScore:
    task, manager = file or wanted.name, TaskManager(include_defaults=not file)
    try:
        loaded = manager.load([task])
    except Exception as error:  # The harness, datasets and a task's own code each raise their own.
        raise UserError(
            f"the harness cannot load {task} ({type(error).__name__}: {error!s:.300}). Check the task. If its data is "
            "on the Hub, this machine needs a network or a filled cache of datasets."
        ) from None
    name, built = next(iter((loaded["groups"] or loaded["tasks"]).items()))
    found = lm_eval.simple_evaluate(
        MethodModel(method),
        tasks=[built],
        task_manager=manager,
        limit=wanted.limit,
        num_fewshot=wanted.num_fewshot,
        bootstrap_iters=0,
        log_samples=False,
    )
    values = {
        key.removesuffix(",none"): x for key, x in found["results"][name].items() if re.search("(?<!_stderr),", key)
    }
    if not values:
        raise UserError(f"the group {name} has no score of its own. Make each of its tasks a probe.")
    if (metric := metric or next(iter(values))) not in values:
        raise UserError(f"{unknown('metric', metric, values)} Set the probe's `metric` to one of {', '.join(values)}.")
    scale = 100 if re.fullmatch(SHARES, metric.partition(",")[0]) else 1
    count = sum(x["effective"] for x in found["n-samples"].values())
    return {"metric": metric, "n_items": count, "score": scale * float(values[metric])}
