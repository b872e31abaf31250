"""Random mixes of runs, kills, redo, prune, copies, edits and damage must end with the tables of a clean run,
and must leave a user's files alone in every folder.

For a longer run: CL_CORE_OPERATIONS=1000 bin/pytest -m slow -s -n 0 tests/store/test_state_machine.py
"""

import json
import os
import random
import shutil
import signal
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
from support import Strangers, agenda_of, command, flip_a_bit, read_csv, run_jobs, snakemake, text_config, vision_config

from cl_core.report.scores.collect import collect
from cl_core.report.scores.scoring import Scorer
from cl_core.store.verify import faults

OPERATIONS = int(os.environ.get("CL_CORE_OPERATIONS", "60"))
PER_ROUND = 20
WEIGHTS = {"run": 3, "race": 2, "kill": 3, "redo": 2, "prune": 2, "copy": 1, "edit": 3, "damage": 6, "mend": 1}


class Machine:
    def __init__(self, folder, seed):
        self.folder, self.stream, self.copies, self.clean = folder, random.Random(seed), 0, {}
        text = text_config(folder, ["pcgr"], settings={"epochs": 2, "replay_refills": 0, "save_every_seconds": 0})
        vision = vision_config(folder, ["pdr"], settings={"epochs": 1, "decoder_steps": 1, "adapter_epochs": 1})
        studies = {"v": text["studies"]["s"], "i": vision["studies"]["s"] | {"recipe": "images"}}
        studies["w"] = studies["v"] | {"orders": {"o": ["colours", "days"]}}
        recipes = {"small": text["recipes"]["small"], "images": vision["recipes"]["small"]}
        self.config = text | vision | {"run": list(studies), "studies": studies, "recipes": recipes}
        self.data, self.metric = Path(text["tasks"]["pets"]["test"]), folder / "metric.py"
        self.strangers = Strangers()
        self.rows = self.data.read_text()
        self.metric.write_text("def size(predictions, references): return len(''.join(predictions)) % 97")
        # An untrained model scores 0, and this metric tells its answers apart.
        for task in self.config["tasks"].values():
            task.update(metric=f"{self.metric}:size", allow=["metric"])

    @property
    def output(self):
        return Path(self.config["output"])

    def some_studies(self):
        return self.config | {"run": self.stream.sample(self.config["run"], self.stream.randint(1, 2))}

    def run(self):
        run_jobs(agenda_of(self.some_studies()))

    def race(self):
        agenda = agenda_of(self.some_studies())
        self.stream.choice([self.redo, self.prune, self.damage])()
        run_jobs(agenda)

    def kill(self):
        config, delay = self.some_studies(), self.stream.uniform(0.1, 1.5)
        if (child := os.fork()) == 0:
            try:
                run_jobs(agenda_of(config))
            finally:
                os._exit(0)
        time.sleep(delay)
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)

    def redo(self):
        if steps := agenda_of(self.config).store.ids():
            # It refuses where steps rest on data that has been edited since.
            with suppress(SystemExit):
                command(self.config, "redo", self.stream.choice(steps))

    def prune(self):
        command(self.config, "prune", *self.stream.choice([[], ["--abandon"]]))

    def copy(self):
        if self.output.exists():
            self.copies += 1
            original, self.config["output"] = self.output, str(self.folder / f"copy{self.copies}")
            shutil.copytree(original, self.output, copy_function=shutil.copyfile)
            shutil.rmtree(original)
            self.strangers.files = {self.output / x.relative_to(original): y for x, y in self.strangers.files.items()}

    def edit(self):
        what, other = self.stream.choice(["data", "metric", "setting", "order", "keep"]), self.stream.random() < 0.5
        if what == "data":
            self.data.write_text(self.rows + "one small fish,water\n" * other)
        elif what == "metric":
            self.metric.write_text(self.metric.read_text()[:-2] + ("89" if other else "97"))
        elif what == "setting":
            self.config["recipes"]["small"]["distill_weight"] = 0.5 if other else 1
        elif what == "order":
            self.config["studies"]["w"]["orders"] = {"o": ["colours", *["pets"] * other, "days"]}
        else:
            self.config["keep_checkpoints"] = "final" if other else "all"

    def damage(self):
        patterns = ["store/[!.]*/*/*"] * 4 + [
            "store/.progress/*/*/*",
            "tables/*/*",
            "runs/**/*.json*",
            ".workflow/s*/*",
        ]
        found = sorted(self.output.glob(self.stream.choice(patterns)))
        if not (files := [x for x in found if x.is_file() and x not in self.strangers.files]):
            return
        file, how = self.stream.choice(files), self.stream.choice(["flip", "cut", "delete", "delete folder"])
        size = file.stat().st_size
        # Records, stamps and progress carry no checksum of their own, so a flip there is one that breaks their form.
        is_checked = file.suffix != ".json" and ".progress" not in file.parts and "runs" not in file.parts
        if how == "flip" and size:
            flip_a_bit(file, self.stream.randrange(size) if is_checked else 0)
        elif how == "cut":
            file.write_bytes(file.read_bytes()[: size // 2])
        elif how == "delete":
            file.unlink()
        else:
            shutil.rmtree(file.parent)
            self.strangers.files = {x: text for x, text in self.strangers.files.items() if x.exists()}

    def mend(self):
        if (self.output / "store").exists():
            command(self.config, "verify", "--mend")

    def scores(self, output):
        names = [(study, name) for study in self.config["run"] for name in ("scores", "summary", "diagnostics")]
        return {x: read_csv(Path(output, "tables", x[0], f"{x[1]}.csv")) for x in names}

    def check(self, through_snakemake):
        snakemake(self.config) if through_snakemake else run_jobs(agenda_of(self.config))
        inputs = [self.config["studies"], self.config["recipes"], self.data.read_text(), self.metric.read_text()]
        if (state := json.dumps(inputs)) not in self.clean:
            self.clean[state] = self.scores(
                run_jobs(agenda_of(self.config | {"output": str(self.folder / "clean")})).output
            )
            shutil.rmtree(self.folder / "clean")
        assert self.scores(self.output) == self.clean[state]

        # Damage that no step has read yet may remain. Once it is mended, the times too must be the store's.
        self.mend()
        run_jobs(agenda_of(self.config))
        agenda = agenda_of(self.config)
        assert not agenda.stale and not [x for x in faults(agenda.store) if x.file.exists()]
        assert self.scores(self.output) == self.clean[state]
        for name, study in agenda.plan.studies.items():
            shown = [float(row["train_seconds"]) for row in read_csv(self.output / "tables" / name / "runs.csv")]
            assert shown == [row["train_seconds"] for row in collect(Scorer(agenda.store, study))[0].rows["runs"]]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_any_mix_of_operations_ends_with_the_tables_of_a_clean_run(tmp_path):
    machine, done = Machine(tmp_path, int(os.environ.get("CL_CORE_SEED", "0"))), Counter()
    run_jobs(agenda_of(machine.config))
    for number in range(1, OPERATIONS + 1):
        [operation] = machine.stream.choices(list(WEIGHTS), list(WEIGHTS.values()))
        if number % PER_ROUND == 1:
            machine.strangers.put_in(Strangers.places(machine.output)[::2])
        getattr(machine, operation)()
        machine.strangers.check()
        done[operation] += 1
        if number % PER_ROUND == 0:
            machine.check(through_snakemake=number % (3 * PER_ROUND) == 0)
            print(f"Sound after {number} operations: {dict(done)}")
