"""How many of CLINC's test queries get a label under `keep`, of those in scope and of those out of it.

The run is that of the study `intents_validation` in intents.yaml, so its threshold has seen no test query.

.venv/bin/python benchmarks/out_of_scope.py RUN results/data/clinc/data/data_full.json
"""

import argparse
import json
from pathlib import Path
from statistics import fmean

from cl_core.api import load_predictor

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--keep", type=float, default=0.95)
    given = parser.parse_args()
    predictor, splits = load_predictor(given.run), json.loads(given.data.read_bytes())
    for split in ("test", "oos_test"):
        answers = predictor.predict([text for text, _ in splits[split]], keep=given.keep)
        print(f"{split}: {100 * fmean(x is not None for x in answers):.1f}% of {len(answers)} get a label")
