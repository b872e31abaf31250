"""Every method where the host is not the device, so that a tensor left behind fails without a GPU."""

from pathlib import Path

import pytest
import torch
from second_device import DEVICE, TYPE, jobs_on_it
from shortcuts import last_text_task_cut, shallow_resnets, uncounted
from support import (
    BRIEF_TEXT,
    CATALOG,
    CLASSES,
    agenda_of,
    in_new_process,
    run_jobs,
    text_config,
    vision_config,
)

from cl_core import api
from cl_core.errors import UserError
from cl_core.files import read_jsonl
from cl_core.report.jobs import score_study

ORDERS = {"text": ["colours", "pets", "days"], "vision": [CLASSES[:2], CLASSES[2:4], CLASSES[4:]]}
SETTINGS = {
    "text": BRIEF_TEXT | {"batch_size": 48, "replay_ratio": 0.5, "replay_refills": 1},
    # Three steps of a shape are enough to record it.
    "vision": {"epochs": 3, "first_epochs": 3, "batch_size": 32, "decoder_steps": 3, "generator_steps": 3},
}
SETTINGS["vision"] |= {"autoaugment": True, "brightness": 0.2, "transfer_epochs": 3}
NEED_OLD_DATA = ("inscl", "multi", "joint", "oracle")


def run(folder, family, methods, tasks, settings, **study):
    folder.mkdir(exist_ok=True)
    make = text_config if family == "text" else vision_config
    config = make(folder, methods, orders={"o": ORDERS[family][tasks]}, settings=SETTINGS[family] | settings, **study)
    agenda = run_jobs(agenda_of(config), [score_study])
    records = [agenda.store.record(step) for step in agenda.pending if not step.startswith("prepare")]
    assert [x for x in records if x["device"] != TYPE or "eagerly" in str(x["warnings"])] == []
    return agenda.output / "runs/s/o", [record["facts"] for record in records]


def use(folder, family, finished):
    predictor, rows = api.load_predictor(finished, DEVICE), read_jsonl(finished / "predictions/step2.jsonl")
    if family == "text":
        rows = [row for row in rows if row["task"] == "pets"]
        inputs = [row["input"] for row in rows]
        found = predictor._method.answer("pets", predictor._questions("pets", inputs))
        on_host = api.load_predictor(finished).rank(inputs, 2)["probability"]
        assert list(predictor.rank(inputs, 2)["probability"]) == pytest.approx(list(on_host), abs=1e-3)
    else:
        found = predictor.predict([x for name in CLASSES[:4] for x in (folder / "images/test" / name).iterdir()])
    assert sorted(found) == sorted(row["prediction"] for row in rows)
    return predictor


def train_use_and_go_on(folder, family):
    torch.set_num_threads(1)
    folder, methods = Path(folder), list(CATALOG.methods_of(family))
    with jobs_on_it(), uncounted(), shallow_resnets(), last_text_task_cut("pets", 4):
        runs, facts = run(folder, family, methods, slice(2), {})
        assert {x["step_mode"] for x in facts if "curves" in x} == {"recorded"}
        assert sum("replays_checked" in x for x in facts) > len(methods)
        replayed = [x["replay"]["colours"]["kept"] and x["replays_checked"] for x in facts if "replay" in x]
        assert family == "vision" or sum(map(bool, replayed)) > len(replayed) / 2, replayed
        for method in methods:
            predictor = use(folder, family, runs / method / "seed0")
            if method in ("adapter", "acm", "sapt"):
                with pytest.raises(UserError, match="chooses among modules"):
                    predictor.export(folder / method)
            # An image run is exported from the store, on the host.
            elif family == "text" or method == "pdr":
                predictor.export(folder / method)
            if method not in NEED_OLD_DATA:
                api.save(runs / method / "seed0", state := folder / f"{method}.state", allow_old_data=True)
                eagerly = {"step_mode": "eager", "epochs": 1}
                run(folder / "later", family, [method], slice(2, 3), eagerly, continue_from=str(state))


@pytest.mark.slow
@pytest.mark.parametrize("family", ["text", "vision"])
def test_every_method_trains_predicts_exports_and_goes_on(tmp_path, family):
    in_new_process(train_use_and_go_on, tmp_path, family)


def mix_devices(folder):
    from support import bare_job

    from cl_core.train.stage import LrSchedule, Stage, Update, train

    with jobs_on_it():
        here, host = torch.arange(3.0, device=DEVICE), torch.ones(3)
        assert (here[torch.tensor([2])] * host.sum()).tolist() == [6]
        for mixed in (torch.add, torch.dot, lambda a, b: torch.cat([a, b]), lambda a, b: b.add_(a)):
            with pytest.raises(RuntimeError, match=r"is on the CPU|on the same device"):
                mixed(here, host)
        with pytest.raises(RuntimeError, match="`generator` is on the CPU"):
            here.normal_(generator=torch.Generator())

        job, layer, weight = bare_job(Path(folder), step_mode="recorded"), torch.nn.Linear(3, 1), torch.zeros(())
        job.device, optimiser = DEVICE, torch.optim.SGD(layer.to(DEVICE).parameters())

        def draw(position):
            weight.fill_(position.index)
            yield Update()

        with pytest.raises(UserError, match="was rejected"):
            train(
                job, Stage("s", layer, draw, lambda _: [{"loss": weight * layer(here)[0]}], optimiser, LrSchedule(1, 6))
            )


@pytest.mark.slow
def test_it_refuses_what_cuda_refuses_and_bakes_in_a_scalar_on_the_host(tmp_path):
    in_new_process(mix_devices, tmp_path)
