import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, read_csv


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_tutorials_commands_lead_to_the_pdf_that_it_promises(tmp_path):
    script = "".join(re.findall(r"```bash\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL))
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-euc", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    study = tmp_path / "my_study"
    rows = read_csv(study / "results/tables/my_images/summary.csv")
    scores = {row["method"]: float(row["mean"]) for row in rows if row["metric"] == "a_last"}
    assert min(scores, key=scores.get) == "finetune"
    text = subprocess.check_output(["pdftotext", study / "paper.pdf", "-"], text=True)
    assert "Three tasks of two classes" in text and f"{scores['pdr']:.1f}" in text
    assert len(read_csv(study / "predictions.csv")) == len(list((study / "images/digit_3").iterdir()))
