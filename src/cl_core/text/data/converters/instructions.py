"""The instruction benchmarks, as O-LoRA and SAPT publish them. Each task's prompt comes from its own files."""

from typing import Any

from cl_core.config.schema import Split
from cl_core.files import read_json
from cl_core.text.data.converters import Files, by_split
from cl_core.text.data.examples import Example


class Instructed(dict[Split, list[Example]]):
    instruction = ""


def o_lora(files: Files, group: str, dataset: str) -> Instructed:
    """The Standard and Long Sequence benchmarks. COPA's question and options stand in each input."""
    pools = Instructed(by_split(files, lambda path: [(row["sentence"], row["label"]) for row in read_json(path)]))
    labels, instructions = map(read_json, files["all"])
    pools.instruction = f"Task:{group}\nDataset:{dataset}\n"
    if group in instructions:
        pools.instruction += f"{instructions[group][0]['instruction']}Option: {', '.join(labels)} \n"
    return pools


def super_ni(files: Files) -> Instructed:
    """Of several outputs, the first is trained on and all are references."""
    train, test = (read_json(files[split][0]) for split in ("train", "test"))

    def examples(task: Any, most: int | None) -> list[Example]:
        rows = ((row["input"], _listed(row["output"])[:most]) for row in task["Instances"])
        return [Example(text.strip(), tuple(x.strip() for x in outputs)) for text, outputs in rows]

    pools = Instructed({"train": examples(train, 1), "test": examples(test, None)})
    definition = _listed(train["Definition"])[0].strip()
    pools.instruction = f"Definition: {definition}\n\nNow complete the following example -\nInput:"
    return pools


def _listed(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value
