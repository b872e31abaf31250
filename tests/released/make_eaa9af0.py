"""Writes eaa9af0.tar.xz. Run it in a checkout of that commit:

PYTHONPATH=src:tests python path/to/make_eaa9af0.py path/to/eaa9af0.tar.xz
"""

import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import torch
import transformers
import yaml
from support import CLASSES, ROOT, image_folders, text_config, vision_config

from cl_core import api, cli


def command(*words):
    cli.main(["--workflow", str(ROOT), *words])


def write_configs(here):
    image_folders(here / "images", CLASSES[:4])
    sizes = {"width": 8, "heads": 1, "layers": 1, "latent_size": 2, "epochs": 40, "lr": 0.03, "lora_rank": 2}
    text = text_config(here, ["pcgr", "sapt", "near"], settings=sizes)
    vision = vision_config(here, ["pdr", "er", "held"], settings={"encoder": "hf:encoder", "held_weight": 2})
    images = vision["studies"]["s"] | {"recipe": "images"}
    frozen = images | {"methods": ["ranpac"], "dataset": "digits", "orders": {"o": [["0", "1"], ["2"]]}}
    frozen["settings"] = {"encoder": "hf:encoder", "pretrained": True, "preprocessing": "own", "ranpac_features": 20}
    frozen["settings"] |= {"train_per_class": 8, "eval_per_class": 4}
    studies = {"text": text["studies"]["s"], "vision": images, "frozen": frozen}
    recipes = {"small": text["recipes"]["small"], "images": vision["recipes"]["small"]}
    config = text | vision | {"run": list(studies), "recipes": recipes, "studies": studies}
    config |= {"plugins": ["near", "held"], "keep_checkpoints": "final", "trackers": {"mlflow": {}}}
    config.pop("allow_failed_replay", None)
    Path("study.yaml").write_text(yaml.safe_dump(config))

    later = {
        "text": {"methods": ["pcgr"], "continue_from": "states/pcgr", "orders": {"o": ["days"]}},
        "vision": {"methods": ["er"], "continue_from": "states/er", "orders": {"o": [CLASSES[4:]]}},
    }
    overlay = {"output": "later", "run": list(later), "studies": later, "trackers": None}
    Path("later.yaml").write_text(yaml.safe_dump(overlay | {"datasets": {"zoo": {"path": "more_images"}}}))
    image_folders(here / "more_images")


def write_encoder():
    torch.manual_seed(0)
    shape = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], layer_type="basic")
    transformers.ResNetModel(shape).save_pretrained("encoder")
    transformers.ConvNextImageProcessor(size={"shortest_edge": 16}, crop_pct=0.8).save_pretrained("encoder")


if __name__ == "__main__":
    archive = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as name:
        os.chdir(name)
        write_encoder()
        write_configs(Path())
        for plugin, kind in (("near", "text"), ("held", "objective")):
            command("new-method", plugin, "--kind", kind)
            Path(plugin, "study.yaml").unlink()
            Path(plugin, f"test_{plugin}.py").unlink()
        Path("held/methods.yaml").write_text(Path("held/methods.yaml").read_text().replace("1.0", "1"))
        api.run_studies("study.yaml", cores=1)
        for study, method in (("text", "pcgr"), ("vision", "er"), ("vision", "pdr"), ("vision", "held")):
            api.save(f"out/runs/{study}/o/{method}/seed0", f"states/{method}", allow_old_data=True)
        api.run_studies("study.yaml", "later.yaml", cores=1)
        for file in Path().glob("colours_*.csv"):
            file.unlink()
        command("forget", "--task", "colours", "--configfile", "study.yaml")
        api.run_studies("study.yaml", cores=1)
        shutil.rmtree(".snakemake")
        left_out = {"__pycache__", "logs", "report.html", "sections", "specs", "mlflow", "mlflow.db"}
        with tarfile.open(archive, "w:xz") as tar:
            tar.add(".", filter=lambda entry: None if Path(entry.name).name in left_out else entry)
