"""Generation from dialogue acts, in ToDCL's form: `call(argument="value")` and what the system said."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any

from cl_core.files import read_json
from cl_core.text.data.converters import Files, Pairs, examples_of
from cl_core.text.data.selection import Pools

SPOKEN_ACTS = ("INFORM", "CONFIRM", "OFFER", "NOTIFY_SUCCESS", "NOTIFY_FAILURE", "INFORM_COUNT")
DUPLICATED_DIALOGUE = "dlg-ff2b8de2-467d-4917-be13-1529765752e9"


def sgd(files: Files, service: str) -> Pools:
    """Upstream's test split is too small, so each service's dialogues are pooled and cut 70/10/20."""
    by_service = defaultdict(list)
    for path in files["all"]:
        for dialogue in read_json(path):
            if len(dialogue["services"]) == 1 and dialogue["services"][0].startswith(f"{service}_"):
                by_service[dialogue["services"][0]].append(dialogue)
    return _cut(by_service.values(), 0.7, 0.8, sgd_pairs)


def sgd_pairs(dialogue: dict[str, Any]) -> Pairs:
    for turn in dialogue["turns"]:
        calls: dict[str, list[tuple[str, str]]] = {}
        for action in turn["frames"][0]["actions"] if turn["speaker"] == "SYSTEM" else []:
            if action["act"] in SPOKEN_ACTS:
                calls.setdefault(action["act"], []).extend((action["slot"], value) for value in action["values"][:1])
        if calls:
            yield _written(calls), turn["utterance"]


def taskmaster(files: Files, instruction: str = "") -> Pools:
    """The dialogues whose instruction id contains `instruction`, cut 80/10/10 in file order."""
    dialogues = [
        dialogue
        for dialogue in read_json(files["all"][0])
        if instruction in dialogue["instruction_id"] and dialogue["conversation_id"] != DUPLICATED_DIALOGUE
    ]
    return _cut([dialogues], 0.8, 0.9, taskmaster_pairs)


def taskmaster_pairs(dialogue: dict[str, Any]) -> Pairs:
    turns = [(speaker, list(group)) for speaker, group in groupby(dialogue["utterances"], lambda x: x["speaker"])]
    for speaker, utterances in turns[1:]:
        segments: list[dict[str, Any]] = []
        for utterance in utterances if speaker == "ASSISTANT" else []:
            # As in ToDCL, an utterance without segments discards those before it.
            segments = segments + utterance["segments"] if "segments" in utterance else []
        calls: dict[str, dict[str, str]] = {}
        for segment in segments:
            call, *parts = (x.strip() for x in re.sub(r"\d", "", segment["annotations"][-1]["name"]).split("."))
            calls.setdefault(call, {})["_".join(parts)] = segment["text"]
        if calls:
            text = " ".join(utterance["text"] for utterance in utterances)
            yield _written({call: list(arguments.items()) for call, arguments in calls.items()}), text


def _written(calls: dict[str, list[tuple[str, str]]]) -> str:
    def argument(name: str, value: str) -> str:
        return name + '="' + value.replace('"', "'") + '"'

    return " ".join(f"{call}({','.join(argument(*x) for x in arguments)})" for call, arguments in calls.items())


def _cut(groups: Iterable[list[Any]], train_end: float, valid_end: float, pairs: Callable[[Any], Pairs]) -> Pools:
    pools: Pools = {"train": [], "validation": [], "test": []}
    for dialogues in groups:
        first, second = int(len(dialogues) * train_end), int(len(dialogues) * valid_end)
        parts = (dialogues[:first], dialogues[first:second], dialogues[second:])
        for pool, part in zip(pools.values(), parts, strict=True):
            pool += examples_of(pair for dialogue in part for pair in pairs(dialogue))
    return pools
