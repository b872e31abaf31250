"""Writes b6ab98f.tar.xz. Run it in a checkout of that commit:

PYTHONPATH=src:tests python path/to/make_b6ab98f.py path/to/b6ab98f.tar.xz
"""

import os
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import yaml
from support import CLASSES, ROOT, image_folders, text_config, vision_config

if __name__ == "__main__":
    archive = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as name:
        os.chdir(name)
        here = Path()
        image_folders(here / "images", CLASSES[:4])
        text = text_config(here, ["pcgr", "shrink"], settings={"width": 16, "latent_size": 2, "epochs": 30})
        vision = vision_config(here, ["pdr"])
        recipes = {"small": text["recipes"]["small"], "images": vision["recipes"]["small"]}
        studies = {"text": text["studies"]["s"], "vision": vision["studies"]["s"] | {"recipe": "images"}}
        config = text | vision | {"run": list(studies), "recipes": recipes, "studies": studies, "plugins": ["my_lab"]}
        Path("study.yaml").write_text(yaml.safe_dump(config | {"keep_checkpoints": "final"}))
        example = (ROOT / "docs/methods.md").read_text().partition("## Add a method")[2]
        Path("my_lab").mkdir()
        for file, language in (("shrink.py", "python"), ("methods.yaml", "yaml")):
            Path("my_lab", file).write_text(re.search(rf"```{language}\n(.*?)```", example, re.DOTALL)[1])
        options = ["--snakefile", ROOT / "Snakefile", "--configfile", "study.yaml", "--cores", "1"]
        subprocess.run([sys.executable, "-m", "snakemake", "all_tables", *options], check=True)
        left_out = {".snakemake", "__pycache__", "logs", "report.html", "sections", "specs"}
        with tarfile.open(archive, "w:xz") as tar:
            tar.add(".", filter=lambda entry: None if Path(entry.name).name in left_out else entry)
