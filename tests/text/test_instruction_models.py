"""Chat templates, a shared bf16 base, encoder-decoders, and the instruction benchmarks."""

import json
import re
from importlib.resources import files

import pytest
import torch
import transformers
from safetensors.torch import load_file
from support import ROOT, agenda_of, build, compute, plan_of, read_csv, small_backbone, steps_of, text_config

from cl_core import api
from cl_core.config.catalog import Download
from cl_core.config.load import load_project
from cl_core.config.text import Backbone
from cl_core.errors import UserError
from cl_core.files import read_jsonl
from cl_core.jobs.downloads import check_download
from cl_core.metrics.text import score
from cl_core.plan.planner import make_plan
from cl_core.text.batch import Batch
from cl_core.text.data.converters import instructions
from cl_core.text.data.prepare import as_upstream
from cl_core.text.decoding.encoder_decoder import EncoderDecoder
from cl_core.text.decoding.generation import generate
from cl_core.text.language_model import LanguageModel
from cl_core.text.lesson import Lesson
from cl_core.text.model.tokenizer import BuiltInTokenizer

CHATML = "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|stop|>\n{% endfor %}"
BRACKETS = "{% for m in messages %}{{ m.content }}{{ '<|end|>' if m.role == 'assistant' else ' [/I]\n' }}{% endfor %}"


def chat_model(folder, template=CHATML):
    model = transformers.AutoModelForCausalLM.from_pretrained(small_backbone(folder, "llama"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_special_tokens({"additional_special_tokens": ["<|start|>", "<|stop|>"]})
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    model.get_output_embeddings().weight.data.normal_(std=0.4)
    tokenizer.chat_template = template
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return tokenizer


def t5_model(folder, is_tied=False):
    torch.manual_seed(0)
    shape = {"d_model": 32, "d_ff": 64, "d_kv": 16, "num_layers": 2, "num_heads": 2, "dropout_rate": 0}
    ids = {"vocab_size": 2048, "eos_token_id": 2047, "pad_token_id": 0, "decoder_start_token_id": 0}
    config = transformers.T5Config(**shape, **ids, tie_word_embeddings=is_tied)
    transformers.T5ForConditionalGeneration(config).save_pretrained(folder)
    BuiltInTokenizer().save(folder)
    return transformers.T5ForConditionalGeneration.from_pretrained(folder).eval()


@pytest.mark.parametrize(("template", "stop"), [(CHATML, "<|stop|>"), (BRACKETS, "<|end|>")])
def test_an_example_is_the_templates_own_text_and_only_the_answer_has_a_loss(tmp_path, template, stop):
    tokenizer = chat_model(tmp_path, template)
    lm = LanguageModel(Backbone(backbone="x", chat=True, system_prompt="Be kind.", prompt="Sort {task}."), tmp_path)
    [item] = lm.template.encode("pets", [("my <|stop|> cat", "eat")])
    turns = {"system": "Be kind.", "user": "Sort pets.\nmy <|stop|> cat", "assistant": "eat"}
    whole = tokenizer.apply_chat_template([{"role": k, "content": v} for k, v in turns.items()], tokenize=False)
    assert tokenizer.decode(item.tokens) == whole.rstrip()
    assert tokenizer.decode(item.tokens[item.answer_start :]) == f"eat{stop}"
    assert lm.template.end == item.tokens[-1] not in item.tokens[item.prompt_end : item.input_end]


def chat_config(folder, methods, template=CHATML, **settings):
    chat_model(folder / "model", template)
    own = {"backbone": str(folder / "model"), "chat": True, "max_tokens": 64, "prompt": "{task}", "top_k": 2}
    return text_config(folder, methods, settings=own | settings)


def exported_answer(folder):
    names = {}
    readme = files("cl_core.text").joinpath("text_export.md").read_text()
    exec(re.search(r"```python\n(.*)```", readme, re.DOTALL)[1], names)
    return names["load"](folder)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("template", "methods"), [(CHATML, ["lamol_g", "pcll", "pcgr"]), (BRACKETS, ["pcgr"])], ids=["chatml", "brackets"]
)
def test_replay_methods_write_and_read_whole_turns(tmp_path, template, methods):
    config = chat_config(tmp_path, methods, template, epochs=30, batch_size=24, step_mode="recorded")
    assert {row["step_mode"] for row in read_csv(build(config) / "runs.csv")} == {"recorded"}
    for file in tmp_path.glob("out/runs/s/o/*/seed0/samples/step2.jsonl"):
        kept = [row for row in read_jsonl(file) if row["status"] == "kept"]
        assert any(row["target"] in ("hot", "cold", "warm") and len(row["input"].split()) == 3 for row in kept), file
    predictor = api.load_predictor(tmp_path / "out/runs/s/o/pcgr/seed0")
    predictor.export(tmp_path / "export")
    assert [exported_answer(tmp_path / "export")("pets", "my big cat")] == predictor.predict(["my big cat"], "pets")


def test_student_and_teacher_share_one_bf16_base_and_only_adapters_are_stored(tmp_path, monkeypatch):
    lessons, fit = [], Lesson.fit
    monkeypatch.setattr(Lesson, "fit", lambda self, *a, **k: (lessons.append(self), fit(self, *a, **k)))
    settings = {"frozen_base": "shared_bf16", "peft_rank": 2, "epochs": 1}
    config = chat_config(tmp_path, ["zero_shot", "o_lora", "pcgr"], **settings)
    config["tasks"]["pets"]["instruction"] = "What does it do?"
    agenda, lesson = compute(config), lessons[-1]
    assert "What does it do?" in lesson.method.lm.template.tokenizer.decode(lesson.examples[0].tokens)
    theirs = dict(lesson.teacher.lm.named_parameters())
    for name, own in lesson.method.lm.named_parameters():
        assert (own is theirs[name]) == ("lora_" not in name)
        assert (own.dtype == torch.bfloat16) == ("base_layer" in name)
    for step in steps_of(agenda.plan, "train_task"):
        stored = load_file(agenda.store.folder(step.id) / "weights.safetensors")
        assert not [name for name in stored if name.startswith("lm.") and "lora_" not in name]
    rows = [x for x in read_csv(build(config) / "runs.csv") if x["method"] == "zero_shot"]
    assert float(rows[0]["bwt"]) == 0


@pytest.mark.parametrize(
    ("template", "settings", "message"),
    [
        (None, {}, "has no chat template"),
        ("{{ raise_exception('No system role') }}", {}, "No system role"),
        (CHATML.replace("in messages", "in messages[1:]"), {"system_prompt": "Hi."}, "leaves the system turn out"),
        (CHATML, {"frozen_base": "shared"}, "would train all weights"),
    ],
)
def test_a_chat_that_cannot_work_is_refused_while_planning(tmp_path, template, settings, message):
    with pytest.raises(UserError, match=message):
        plan_of(chat_config(tmp_path, ["finetune"], template, **settings))


def test_another_template_is_another_step(tmp_path):
    before, after = (
        steps_of(plan_of(chat_config(tmp_path, ["finetune"], x)), "train_task") for x in (CHATML, BRACKETS)
    )
    assert before[0].id != after[0].id


@pytest.mark.parametrize("is_tied", [False, True])
def test_t5s_loss_and_answers_are_its_own(tmp_path, is_tied):
    model, lm = t5_model(tmp_path, is_tied), EncoderDecoder(Backbone(backbone="x"), tmp_path).eval()
    items = lm.template.encode("pets", [("my big old cat", "eat"), ("a dog", "walk in the park")])
    asked = [torch.tensor([x.tokens[: x.answer_start]]) for x in items]
    answers = [torch.tensor([x.tokens[x.answer_start :]]) for x in items]
    total = sum(model(input_ids=a, labels=b).loss * b.numel() for a, b in zip(asked, answers, strict=True))
    torch.testing.assert_close(lm.mean_loss(Batch(items, "cpu"), "answer"), total / sum(x.numel() for x in answers))
    theirs = [tuple(model.generate(x, max_new_tokens=5, do_sample=False)[0, 1:].tolist()) for x in asked]
    assert [x.tokens for x in generate(lm, [x[0].tolist() for x in asked], 5)] == theirs


@pytest.mark.slow
def test_t5_learns_under_each_method_that_takes_it(tmp_path):
    t5_model(tmp_path / "t5")
    methods = ["finetune", "multi", "ewc", "inscl", "o_lora", "zero_shot"]
    config = text_config(tmp_path, methods, settings={"backbone": str(tmp_path / "t5"), "epochs": 40, "batch_size": 24})
    scores = {row["method"]: float(row["ap"]) for row in read_csv(build(config) / "runs.csv")}
    assert min(scores["multi"], scores["inscl"]) > scores["finetune"] > scores["zero_shot"]
    curve = agenda_of(config).store.facts(
        next(x.id for x in steps_of(plan_of(config), "train_task") if "olora" in x.id)
    )
    assert curve["curves"]["train"][-1]["answer"] < curve["curves"]["train"][0]["answer"] / 2
    predictor = api.load_predictor(tmp_path / "out/runs/s/o/multi/seed0")
    predictor.export(tmp_path / "export")
    assert [exported_answer(tmp_path / "export")("pets", "my big cat")] == predictor.predict(["my big cat"], "pets")


def test_rouge_l_and_label_match():
    # After stemming, "cat run" is common to 3 and 4 words: F = 2 x (2/3) x (2/4) / (2/3 + 2/4) = 4/7.
    assert score("rouge_l", ["The cats running"], [["no", "a cat will run"]]) == pytest.approx(400 / 7)
    assert score("label_match", ["Science  or technology.", "bad"], [["science or Technology"], ["very bad"]]) == 50


def test_the_benchmarks_prompts_are_the_published_ones_and_validation_comes_from_training(tmp_path):
    def file(name, content):
        (tmp_path / name).write_text(json.dumps(content))
        return tmp_path / name

    rows = file("a", [{"sentence": f"text {n}", "label": "good"} for n in range(10)])
    shared = [file("labels", ["good", "bad"]), file("asks", {"SC": [{"instruction": "Which?\n"}]})]
    pools = instructions.o_lora({"train": [rows], "test": [rows], "all": shared}, "SC", "yelp")
    assert pools.instruction == "Task:SC\nDataset:yelp\nWhich?\nOption: good, bad \n"
    assert [len(x) for scored in ("test", "validation") for x in as_upstream(pools, scored).values()] == [
        10,
        0,
        10,
        8,
        2,
        10,
    ]

    task = file("b", {"Definition": ["Say it. "], "Instances": [{"input": "x", "output": ["y", "z"]}]})
    pools = instructions.super_ni({"train": [task], "test": [task]})
    assert pools.instruction == "Definition: Say it.\n\nNow complete the following example -\nInput:"
    assert (pools["train"][0].targets, pools["test"][0].targets) == (("y",), ("y", "z"))


def test_a_git_checksum_is_the_id_of_the_blob(tmp_path):
    (file := tmp_path / "x").write_text("hello\n")
    check_download(file, download := Download(url="u", checksum="git:ce013625030ba8dba906f756967f9e9ca394464a"))
    file.write_text("hallo\n")
    with pytest.raises(UserError, match="Delete it"):
        check_download(file, download)


@pytest.mark.slow
def test_the_ready_studies_plan(tmp_path):
    overrides = {"output": str(tmp_path), "only": {"seeds": [0]}}
    plan = make_plan(load_project(ROOT, [ROOT / "config/tracks.yaml"], overrides))
    assert [len(study.runs[0].tasks) for study in plan.studies.values()] == [10, 10, 10, 10, 4, 15, 15]
    # The training and the test images of CIFAR-100 and of ImageNet-R.
    assert len([x for x in steps_of(plan, "encode_images") if x.parents.encoder.count("untrained")]) == 4
