"""Writes 93519fc.tar.xz. Run it in a checkout of that commit:

PYTHONPATH=src:tests python path/to/make_93519fc.py path/to/93519fc.tar.xz
"""

import os
import sys
import tarfile
import tempfile
from pathlib import Path

import yaml
from support import CLASSES, ROOT, agenda_of, command, image_folders, run_jobs, text_config, vision_config

from cl_core import api, cli

METRIC = """\
def initial(answers, references):
    return 100 * sum(x[:1] == y[0][:1] for x, y in zip(answers, references)) / len(answers)
"""


def write_configs(here):
    image_folders(here / "images", CLASSES[:4])
    sizes = {"width": 8, "heads": 1, "layers": 1, "latent_size": 2, "epochs": 40, "lr": 0.03}
    text = text_config(here, ["pcgr", "near", "nearest_embedding"], settings=sizes | {"embedding_features": 24})
    text["tasks"]["pets"]["metric"] = "initial.py:initial"
    # An answer that occurs once.
    with Path("colours_train.csv").open("a") as file:
        file.write("my red dog,Dear Ada\r\n")
    vision = vision_config(here, ["pdr", "er"], prototype_error=True)
    recipes = {"small": text["recipes"]["small"], "images": vision["recipes"]["small"]}
    studies = {"text": text["studies"]["s"], "vision": vision["studies"]["s"] | {"recipe": "images"}}
    config = text | vision | {"run": list(studies), "recipes": recipes, "studies": studies}
    config |= {"plugins": ["near"], "keep_checkpoints": "final"}
    Path("study.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    Path("initial.py").write_text(METRIC)
    return config


def anonymous(entry):
    left_out = {"__pycache__", ".snakemake", "logs", "report.html", "sections", "live", "figures"}
    entry.uname = entry.gname = ""
    return None if Path(entry.name).name in left_out else entry


if __name__ == "__main__":
    archive = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as name:
        os.chdir(name)
        config = write_configs(Path())
        cli.main(["--workflow", str(ROOT), "new-method", "near", "--kind", "text"])
        for file in ("study.yaml", "test_near.py"):
            Path("near", file).unlink()
        run_jobs(agenda_of(config))
        for run in ("text/o/pcgr", "text/o/nearest_embedding", "vision/o/er", "vision/o/pdr"):
            api.save(f"out/runs/{run}/seed0", f"states/{Path(run).name}", allow_old_data=True)
        for study in config["run"]:
            command(config, "pack", study, f"{study}.zip")
        # The same store, after a task with a metric of the user's own was forgotten.
        forgotten = config | {"output": "forgotten", "run": ["text"]}
        command(forgotten, "merge", "text.zip")
        command(forgotten, "forget", "--task", "pets")
        Path("study.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        for file in (x for x in Path().rglob("*") if x.suffix in (".json", ".yaml", ".csv", ".md", ".tex", ".txt")):
            file.write_bytes(file.read_bytes().replace(name.encode(), b"/study"))
        with tarfile.open(archive, "w:xz") as tar:
            tar.add(".", filter=anonymous)
