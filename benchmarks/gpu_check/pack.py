"""Gathers what a machine without a network lacks: libraries at the versions tested here, and data on request."""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import distribution, version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from cl_core.config.load import load_project
from cl_core.errors import UserError
from cl_core.jobs.execute import execute
from cl_core.plan.planner import make_plan
from cl_core.store.store import Store
from gpu_check.parts import write_parts
from gpu_check.run import CARRY, DATA, LIBRARIES, cell_config

# The first two must match the machine's driver. No test, benchmark or cell imports the others.
LEFT_OUT = {"torch", "torchvision", "datasets", "onnx", "onnxscript", "tensorboard"}
DOWNLOADS = {
    "cifar100": ("cifar100", "download_file"),
    "text": ("pcgr", "download_file"),
    "gpt2": ("pcgr", "download_backbone"),
}


def lacking(python: str, present: Mapping[str, str]) -> list[str]:
    """The libraries to carry. One that the machine has is left out if its version meets every requirement."""
    asked: dict[str, list[Requirement]] = defaultdict(list)
    queue, seen = [Requirement("cl-core"), Requirement("pytest>=9")], set()
    while queue:
        requirement = queue.pop()
        name = canonicalize_name(requirement.name)
        asked[name].append(requirement)
        for extra in {"", *requirement.extras}:
            if name not in LEFT_OUT and (name, extra) not in seen:
                seen.add((name, extra))
                there = {"extra": extra, "python_version": python, "python_full_version": f"{python}.0"}
                needs = map(Requirement, distribution(name).requires or [])
                queue += [need for need in needs if not need.marker or need.marker.evaluate(there)]
    return sorted(
        name
        for name, requirements in asked.items()
        if name not in {*LEFT_OUT, "cl-core"}
        and not (name in present and all(x.specifier.contains(present[name], prereleases=True) for x in requirements))
    )


def install(names: Sequence[str], python: str, target: Path) -> None:
    pins = {name: f"{name}=={version(name)}" for name in names}
    # Some pure libraries publish no wheel, and pip builds one only for the Python that runs it.
    pure = [name for name in names if "-none-any" in (distribution(name).read_text("WHEEL") or "")]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--no-deps", "--target", str(target)]
    subprocess.run([*pip, ".", *map(pins.pop, pure)], check=True)
    if pins:
        subprocess.run([*pip, "--only-binary", ":all:", "--python-version", python, *pins.values()], check=True)


def downloads(what: str, data: Path, overlays: Sequence[Path]) -> Iterator[Path]:
    """A file that is already in the data folder is not downloaded again."""
    cell, kind = DOWNLOADS[what]
    with tempfile.TemporaryDirectory() as output:
        plan = make_plan(load_project(Path(), [*cell_config(cell), *overlays], {"data": str(data), "output": output}))
        for step in (step for step in plan.steps.values() if step.kind == kind):
            execute(step, Store(Path(output)), lambda message: None)
            yield Path(step.target)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bin/gpu-check --pack", description=__doc__)
    parser.add_argument("python", metavar="VERSION", help="the machine's Python, such as 3.12")
    parser.add_argument("--part-mb", type=float, default=60, metavar="MB", help="the size of a part (default: 60)")
    parser.add_argument("--with", nargs="+", default=[], choices=DOWNLOADS, dest="wanted", help="data to carry too")
    parser.add_argument("--have", type=Path, metavar="FILE", help="the output of `pip freeze` on that machine")
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of downloads")
    parser.add_argument("--configfile", type=Path, nargs="+", default=[], help="laid over the cells, and carried")
    parser.add_argument("--add", type=Path, nargs="+", default=[], metavar="PATH", help="more files of the checkout")
    arguments = parser.parse_args()
    if not re.fullmatch(r"3\.\d+", arguments.python) or arguments.part_mb < 0.01:
        parser.error("give a version such as 3.12, and parts of at least 0.01 MB")
    contents = {str(path): path for path in (*arguments.configfile, *arguments.add)}
    for path in (x for x in contents.values() if x.is_absolute() or ".." in x.parts or not x.exists()):
        parser.error(f"{path} must exist, and be given relative to the checkout")

    data = arguments.data.absolute()
    for what in arguments.wanted:
        contents |= {str(DATA / path.relative_to(data)): path for path in downloads(what, data, arguments.configfile)}
    frozen = re.findall(r"^([\w.-]+)==(\S+)", arguments.have.read_text() if arguments.have else "", re.MULTILINE)
    names = lacking(arguments.python, {canonicalize_name(name): found for name, found in frozen})
    with tempfile.TemporaryDirectory() as folder:
        install(names, arguments.python, Path(folder))
        parts = write_parts(contents | {str(LIBRARIES): Path(folder)}, CARRY, int(arguments.part_mb * 1e6))
    print(f"Packed {len(names)} libraries and {len(contents)} other files or folders. Send these with the checkout:")
    print(*parts, sep="\n")


if __name__ == "__main__":
    try:
        main()
    except (UserError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Error: {error}")
