"""What may go into a pack. Whatever is not listed here stays behind."""

import re

from cl_core.config.parts import MANIFEST
from cl_core.store.records import RECORD
from cl_core.store.steps import PREDICTIONS, WITHIN

STUDY, STORE, REBUILT = "packed/study.json", "packed/store", "rebuilt"
ALWAYS = (STUDY, "README.md", "requirements.txt", "Snakefile", "config/config.yaml")
STEP_FILES = (PREDICTIONS, WITHIN)
FILE_NAME = re.compile(
    "|".join(
        [
            *map(re.escape, ALWAYS),
            r"profiles/[\w-]+/[\w-]+\.yaml",
            rf"{STORE}/\w+/[\w-]+/({'|'.join(map(re.escape, [RECORD, *STEP_FILES]))})",
            rf".*\.py|.*/{re.escape(MANIFEST)}",
        ]
    )
)
COLUMNS = ("task", "references", "prediction", "label", "within_task", "stop", "count")
"""Of predictions. Their inputs stay behind, since another run may have trained on them."""
DERIVED = ("copies", "diversity", "errors", "scores")
"""The first words of the names of what reports worked out. These hold only numbers."""
STUDY_FIELDS = (
    *("name", "family", "recipe", "paper_recipe", "paper_orders", "dataset", "pick", "split", "caption", "groups"),
    *("methods", "cautions", "origins", "older_steps", "lacks_held_out", "printed", "names", "colours", "sections"),
    *("narrowing", "task_aware", "online", "stops", "probes"),
)
RUN_FIELDS = (
    *("order", "method", "seed", "tasks", "evaluations", "single_task", "selection", "prototype_checks", "features"),
    *("final_model", "final_prototypes", "prototypes", "saved", "unscored", "answers", "decoding", "scenario"),
    *("columns", "images", "probes"),
)
HISTORY_FIELDS = (
    *("tasks", "scores", "metric_code", "answers", "single_task", "columns"),
    *("train_seconds", "train_flop", "critical_path_seconds", "replay_failed"),
)
TABLES = ("scores", "cost", "paired", "paper", "diversity")
FIGURES = ("curve", "probes", "matrix", "terms", "time", "prototype_error", "sweep")
