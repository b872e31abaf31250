"""Small studies, and two ways to run them: in this process, and through the real workflow."""

import csv
import itertools
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

from cl_core import cli
from cl_core.config.base import Resources
from cl_core.config.load import load_project
from cl_core.jobs.execute import execute
from cl_core.jobs.job import Job
from cl_core.launch.planned import PlannedAgenda
from cl_core.launch.report_jobs import report_job_status
from cl_core.launch.specs import run_here
from cl_core.plan.planner import make_plan
from cl_core.report.jobs import score_study, write_tables
from cl_core.report.scores.scoring import Scorer
from cl_core.store.store import Store
from cl_core.vision.kinds import EncoderContext, PrototypeParents, ReencodePrototypes

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
CATALOG = load_project(ROOT).catalog
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data in ../shared is absent")

RECIPES = {
    "text": {
        "base": "gpt2_tiny",
        "width": 32,
        "heads": 2,
        "max_tokens": 48,
        "epochs": 12,
        "batch_size": 12,
        "lr": 0.01,
        "replay_refills": 2,
        "replay_ratio": 0.5,
    },
    "vision": {
        "base": "resnet_tiny",
        "width": 8,
        "image_size": 8,
        "stem_pool": False,
        "crop_padding": 1,
        "epochs": 2,
        "batch_size": 8,
        "adapter_epochs": 3,
        "decoder_width": 8,
        "decoder_steps": 4,
        "decoder_rounds": 1,
        "decoder_batch_size": 8,
        "generator_width": 4,
        "generator_steps": 4,
        "generator_batch_size": 8,
    },
}
STEADY_IMAGES = {"first_lr": 0.01, "lr": 0.01, "image_size": 16}
"""For a test of how well images are learned. Under the recipe's own, another CPU's rounding grows into another run."""
ON_A_VIT = ("dual_prompt", "coda_prompt", "inflora", "sd_lora", "ease")
SMALL_VIT = {"encoder": "timm:test_vit", "input_size": 32, "batch_size": 6, "epochs": 1, "first_epochs": 1}
VARIANTS = {
    "vision": {"pdr_max": {"disguised_pool": 20, "fit_disguised": 20}}
    | {name: {"buffer_size": 12} for name in ("er", "der", "der_pp", "icarl")}
    | {"pdr_plus": {"fit_nudged": 20, "fit_turned": 20, "nudge_steps": 1, "random_features": 256}}
    | {"a_gem": {"buffer_size": 12, "buffer_tasks": 3}}
    | {
        "l2p": {
            "encoder": "timm:test_vit",
            "image_size": 160,
            "l2p_length": 2,
            "batch_size": 6,
            "epochs": 1,
            "first_epochs": 1,
        }
    }
    | dict.fromkeys(ON_A_VIT, SMALL_VIT)
    | {name: {"ranpac_features": 50} for name in ("ranpac", "ranpac_adapter")}
}
BRIEF_TEXT = {"layers": 1, "epochs": 14, "batch_size": 24, "lr": 0.02, "top_k": 2, "replay_ratio": 1}
BRIEF_TEXT |= {"decision_epochs": 2, "guard_texts": 4, "guard_tokens": 4}
"""For a test of every method: about the least training after which the methods that replay write sound samples."""
WORDS = {
    "colours": (["red", "blue", "green"], ["hot", "cold", "warm"]),
    "pets": (["dog", "cat", "fish"], ["walk", "eat", "water"]),
    "days": (["monday", "friday", "sunday"], ["work", "party", "home"]),
}
CLASSES = ["ant", "bee", "cow", "dog", "eel", "fox"]


def write_csv(path, rows, header=("input", "target")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return str(path)


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def text_tasks(folder):
    """Three tasks that a very small model learns in a few steps."""
    tasks = {}
    for name, (subjects, answers) in WORDS.items():
        phrases = list(itertools.product(["a", "the", "my", "one", "some"], ["big", "old"]))
        rows = [
            (f"{a} {b} {subject}", answer)
            for a, b in phrases
            for subject, answer in zip(subjects, answers, strict=True)
        ]
        files = {"train": rows[:24], "test": rows[24:]}
        tasks[name] = {split: write_csv(folder / f"{name}_{split}.csv", part) for split, part in files.items()}
    return tasks


def image_folders(folder, classes=CLASSES, counts=(("train", 9), ("test", 3)), seed=0):
    """Each class is noise around a colour of its own."""
    stream = np.random.RandomState(seed)
    for number, name in enumerate(classes):
        colour = np.array([number % 2, number // 2 % 2, number // 4 / 2]) * 200
        for split, count in counts:
            (folder / split / name).mkdir(parents=True)
            for index in range(count):
                pixels = (colour + stream.randint(0, 50, (8, 8, 3))).astype(np.uint8)
                Image.fromarray(pixels).save(folder / split / name / f"{index}.png")
    return str(folder)


def text_config(folder, methods=("finetune",), **study):
    study = {"recipe": "small", "methods": list(methods), "fwt": False, "orders": {"o": ["colours", "pets"]}} | study
    return _config(folder, "text", study) | {"tasks": text_tasks(folder)}


def with_own_columns(config):
    for task in config["tasks"].values():
        for file in map(Path, task.values()):
            write_csv(file, [row.values() for row in read_csv(file)], header=("text", "intent"))
        task |= {"input": "text", "target": "intent"}
    return config


def vision_config(folder, methods=("lwf",), **study):
    if not (folder / "images").exists():
        image_folders(folder / "images")
    study = {"recipe": "small", "dataset": "zoo", "methods": list(methods), "orders": {"o": {"tasks": 2}}} | study
    return _config(folder, "vision", study) | {"datasets": {"zoo": {"path": str(folder / "images")}}}


def _config(folder, family, study):
    config = {"output": str(folder / "out"), "use_gpu": False, "run": ["s"], "studies": {"s": study}}
    # Most tests train too briefly for a generator to work. test_failed_replay.py takes this away.
    config["allow_failed_replay"] = True
    variants = {name: dict(x) for name, x in VARIANTS.get(family, {}).items() if name in study["methods"]}
    recipe = dict(RECIPES[family])
    if "nearest_embedding" in study["methods"]:
        recipe |= {"sentence_encoder": str(small_encoder(folder / "encoder")), "embedding_features": 100}
    return config | {"recipes": {"small": recipe}} | ({"methods": variants} if variants else {})


def ways_back():
    """What CHANGELOG.md gives for the keys of earlier releases, the newest first."""
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "CHANGELOG.md").read_text(), re.DOTALL)
    return [yaml.safe_load(block) for block in blocks]


def variants_back(recipe):
    """Of the newest way back, the variants for `recipe` under their methods' own names."""
    methods = ways_back()[0]["methods"]
    own = {name.removesuffix(f"_under_{recipe}"): x for name, x in methods.items()}
    return {name: x for name, x in own.items() if "_under_" not in name}


def save_config(config):
    path = Path(config["output"]).parent / "study.yaml"
    path.write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")
    return path


def plan_of(config):
    return make_plan(load_project(ROOT, [save_config(config)]))


def steps_of(plan, kind):
    return [step for step in plan.steps.values() if step.kind == kind]


def compute(config, run_step=None):
    """Make the pending steps here, in the plan's order. Return the agenda that they were taken from."""
    agenda = PlannedAgenda(plan_of(config))
    agenda.start(local=False)
    for step in agenda.plan.steps.values():
        if step.id in agenda.pending:
            (run_step or execute)(step, agenda.store, lambda message: None)
    return agenda


def build(config):
    """The same, and then the tables. Return the folder of study `s`."""
    agenda = compute(config)
    for study in agenda.plan.studies.values():
        score_study(agenda.output, agenda.store, study)
        write_tables(agenda.output, agenda.store, study)
    return agenda.root / "tables" / "s"


def lineage(agenda, method):
    """The records of the steps behind the method's first run."""
    study = agenda.plan.studies["s"]
    return Scorer(agenda.store, study).lineage(next(run for run in study.runs if run.method == method))


def checksums(store, steps=None):
    return {step: store.record(step)["sha256"] for step in steps or store.ids()}


def snakemake_command(config, *words):
    return [str(ROOT / "bin" / "snakemake"), "--configfile", str(save_config(config)), *words]


def snakemake(config, *words, cores=2, check=True, target="all_tables", env=None):
    command = snakemake_command(config, "--cores", str(cores), *words, "--resources", "gpu=4", target)
    folder = Path(config["output"]).parent
    done = subprocess.run(
        command, cwd=folder, env=os.environ | (env or {}), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert (done.returncode == 0) == check, done.stdout[-6000:]
    return done.stdout


def jobs_of(config, *words, **options):
    """`-p` brings back Snakemake's own block for each job."""
    return jobs_in(snakemake(config, "-p", *words, **options))


def jobs_in(output):
    return Counter(re.findall(r"^(?:local)?rule (\w+):", output, re.MULTILINE))


def in_new_process(function, *arguments):
    """Call a function of a test module in a fresh interpreter."""
    script = "from cl_core.garbage import spare_full_collections; spare_full_collections();"
    script += "import runpy, sys; runpy.run_path(sys.argv[1])[sys.argv[2]](*sys.argv[3:])"
    command = [sys.executable, "-c", script, function.__code__.co_filename, function.__name__, *map(str, arguments)]
    subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": str(ROOT / "tests")})


def assert_most_replay(store):
    """A comparison of runs whose samples were all thrown away would say little of the methods that replay."""
    kept = [store.facts(step)["replay"]["colours"]["kept"] > 0 for step in store.ids("generate_replay")]
    assert sum(kept) > len(kept) / 2, kept


def accumulate(lesson, items, recorded=False):
    """Leave the gradient of one update in the method, and return its terms."""
    from cl_core.train.stage import backward

    lesson.uses_graphs = recorded
    update = lesson.update_of(items)
    terms = backward(lesson.method.loss(lesson, batch) for batch in lesson.micro_batches(update))
    for parameter in update.idle:
        parameter.grad = None
    return terms


def bare_job(folder, adapter=None, augmentation=None, **resources):
    """A job that belongs to no study."""
    step = ReencodePrototypes(
        label="x",
        parents=PrototypeParents(images="prepare_images/x", encoder="train_encoder/x"),
        context=EncoderContext(resources=Resources(**resources)),
        seed=0,
        task=["a"],
        adapter=adapter,
        augmentation=augmentation,
    )
    return Job(step, Store(folder), folder, lambda message: None)


def small_backbone(folder, architecture, seed=0):
    """A folder like a pretrained model's. Its output rows are long, so that adapters alone can make it confident."""
    import torch
    import transformers

    from cl_core.text.model.tokenizer import BuiltInTokenizer

    torch.manual_seed(seed)
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "max_position_embeddings": 64}
    shape |= {"vocab_size": 2048, "bos_token_id": 2047, "eos_token_id": 2047, "initializer_range": 0.1}
    shape |= (
        {"intermediate_size": 64} if architecture == "llama" else {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0}
    )
    kind = transformers.AutoModelForCausalLM
    if architecture == "t5":
        kind, shape = transformers.AutoModelForSeq2SeqLM, {"vocab_size": 2048, "eos_token_id": 2047, "dropout_rate": 0}
        shape |= {"d_model": 32, "d_ff": 32, "d_kv": 8, "num_layers": 2, "num_heads": 4, "decoder_start_token_id": 0}
    model = kind.from_config(transformers.AutoConfig.for_model(architecture, **shape))
    model.get_output_embeddings().weight.data.normal_(std=0.4)
    model.save_pretrained(folder)
    BuiltInTokenizer().save(folder)
    return folder


def skip_without(model):
    from huggingface_hub import model_info

    try:
        model_info(model, timeout=30)
    except Exception as error:
        pytest.skip(f"{model} cannot be downloaded: {type(error).__name__}")


def small_encoder(folder):
    """A folder like a sentence encoder's. Its weights are random, which is enough to tell words apart."""
    import torch
    import transformers

    words = ["a", "the", "my", "one", "some", "big", "old"] + [x for subjects, _ in WORDS.values() for x in subjects]
    vocabulary = {word: at for at, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])}
    if not folder.exists():
        shape = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
        with torch.random.fork_rng():
            torch.manual_seed(0)
            config = transformers.BertConfig(vocab_size=len(vocabulary), max_position_embeddings=64, **shape)
            transformers.BertModel(config).save_pretrained(folder)
        transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return folder


def run_jobs(agenda, jobs=(score_study, write_tables)):
    """Do in this process what Snakemake would with an agenda that was planned earlier."""
    agenda.prepare(local=True)
    wanted = agenda.stale
    needed, queue = set(), [x for name in wanted for x in agenda.left.behind(agenda.plan.studies[name].runs)]
    while queue:
        needed.add(step := queue.pop())
        queue += [x for x in agenda.plan[step].roles.values() if x in agenda.pending and x not in needed]
    for step in (step for step in agenda.plan.steps if step in needed):
        assert run_here(agenda.spec(step), agenda.log(step), 1) == 0, Path(agenda.log(step)).read_text()
    for name, job in itertools.product(wanted, jobs):
        log = agenda.log(f"tables/{name}")
        assert report_job_status(job, agenda.spec(f"score_study/{name}"), log) == 0, Path(log).read_text()
    return agenda


def agenda_of(config):
    return PlannedAgenda(plan_of(config))


def command(config, *words):
    cli.main(["--workflow", str(ROOT), *words, "--configfile", str(save_config(config))])


class Strangers:
    """A user's own files, among cl-core's."""

    NAMES = ("NOTES.md", "mine/corpus/rows.jsonl", "mine/access.log")

    def __init__(self):
        self.files = {}

    @staticmethod
    def places(output):
        """Every folder but the scratch folders of single jobs and workflows, and the user's own."""
        folders = [x for x in (output, *sorted(output.rglob("*"))) if x.is_dir()]
        return [x for x in folders if not re.search(r"/(live/.+|\.drafts/.+/.+|mine(/.*)?)$", str(x))]

    def put_in(self, folders):
        for folder, name in itertools.product(list(folders), self.NAMES):
            (file := folder / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text := f"{len(self.files)} colours")
            self.files[file] = text

    def check(self):
        assert {file: file.exists() and file.read_text() for file in self.files} == self.files


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def flip_a_bit(file, at=-9):
    """As a failing disk would: its size and time stay."""
    content, status = bytearray(file.read_bytes()), file.stat()
    content[at] ^= 1
    file.write_bytes(content)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
