"""config/papers_cpu.yaml, which takes hours, is planned as it ships."""

import yaml
from support import ROOT, plan_of, steps_of

from cl_core.report.captions import notes


def test_it_plans_on_whole_data_without_a_gpu_and_its_captions_name_each_reduction(tmp_path):
    shipped = yaml.safe_load((ROOT / "config" / "papers_cpu.yaml").read_text())
    plan = plan_of(shipped | {"output": str(tmp_path / "out")})
    images, texts = plan.studies["pdr_on_a_cpu"], plan.studies["pcgr_on_a_cpu"]
    assert not any(step.context.needs_gpu for step in plan.steps.values())
    assert {step.selection.limit for step in steps_of(plan, "prepare_images")} == {None}
    assert [len(task) for task in images.runs[0].tasks.values()] == [10] * 10
    assert set(texts.runs[0].tasks.values()) == {"exact_match", "bleu", "joint_goal_accuracy"}
    # Three seeds share a chain of encoders each, and pdr_max has its own.
    assert len(steps_of(plan, "train_encoder")) == 4 * 10
    for study, changes in ((images, ["width = 32", "epochs = 10"]), (texts, ["distilgpt2'", "train_examples = 512"])):
        assert all(change in notes(study) for change in ["differ from the published ones", *changes])
