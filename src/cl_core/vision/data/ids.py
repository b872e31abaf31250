"""Finds labels that are bare numbers, and mean different things in different lists of images."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from itertools import combinations

from cl_core.config.schema import Split
from cl_core.data.findings import Findings
from cl_core.metrics.labels import ID
from cl_core.vision.data.class_names import ClassName
from cl_core.vision.data.scanning import Scan

Meanings = dict[str, dict[str, str]]
"""For each label, the words in the paths of all its images and of no others, each with the place where it stands."""
FEWEST_FOR_FILE_NAMES = 3


def check_ids(scans: Mapping[Split, Scan], has_domains: bool, findings: Findings) -> None:
    lists: dict[str, dict[str, list[str]]] = {}
    for split, found in scans.items():
        for image in found:
            domain, label = ClassName.read(image.label, has_domains)
            place = f"the {split} images" + f" of {domain}" * has_domains
            lists.setdefault(place, {}).setdefault(label, []).append(image.name)
    meanings = {place: _meanings(own) for place, own in lists.items() if all(map(ID.fullmatch, own))}
    doubtful = []
    for (first, ours), (second, theirs) in combinations(meanings.items(), 2):
        their_words = {word for own in theirs.values() for word in own}
        for label in (x for x in ours if ours[x] and theirs.get(x) and ours[x].keys().isdisjoint(theirs[x])):
            here, there = (min(own[label].values()) for own in (ours, theirs))
            example = f"The label {label} lies in {here} among {first}, and in {there} among {second}."
            doubtful.append((not their_words.isdisjoint(ours[label]), f"{first} and {second}", example))
    if doubtful:
        is_certain, where, example = max(doubtful, key=lambda x: x[0])
        cure = f"{example} Number the classes alike in all lists, or name them."
        if is_certain:
            findings.doubt("ids", f"{where} number the same classes differently", cure)
        else:
            findings.caution(f"{where} give the same numbers to folders of other names, and those count as one class")
            findings.warn(f"{findings.name}: {cure}")


def _meanings(paths: Mapping[str, list[str]]) -> Meanings:
    shared, anywhere = {}, Counter[str]()
    for label, own in paths.items():
        words = [_words(path, len(own) >= FEWEST_FOR_FILE_NAMES) for path in own]
        shared[label] = {word: place for word, place in words[0].items() if all(word in x for x in words)}
        anywhere.update(set().union(*words))
    return {label: {x: own[x] for x in own if anywhere[x] == 1 < len(paths)} for label, own in shared.items()}


def _words(path: str, with_file_name: bool) -> dict[str, str]:
    folder, _, file = path.rpartition("/")
    named = re.findall(r"[^\W\d_]+", file.rpartition(".")[0]) if with_file_name else ()
    return {word.lower(): f"files named *{word}*" for word in named} | _folder_words(folder)


@lru_cache
def _folder_words(folder: str) -> dict[str, str]:
    found = ((word, name) for name in folder.split("/") for word in re.findall(r"[^\W_]+", name))
    return {word.lower(): f"{name}/" for word, name in found if not word.isdecimal()}
