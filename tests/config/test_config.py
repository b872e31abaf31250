import copy
import subprocess
import sys
from functools import cache

import pytest
from support import CATALOG, ROOT, plan_of, text_config, vision_config

from cl_core.config.families import families
from cl_core.config.load import load_project
from cl_core.config.resolve import Layer, Resolver
from cl_core.config.text import Latent
from cl_core.config.yaml_file import parse_document
from cl_core.errors import UserError
from cl_core.plan.planner import make_plan


@cache
def shipped_resolver():
    project = load_project(ROOT)
    return Resolver(project.config, project.catalog)


def shipped_settings(recipe, method):
    resolver = shipped_resolver()
    return resolver.build(resolver.recipe(recipe, ()), method, method, []).flat()


def test_gpt2_resolves_to_the_pcgr_papers_values_apart_from_its_latent():
    paper = {"backbone": "openai-community/gpt2", "batch_size": 8, "lr": 5e-5, "epochs": 10, "replay_ratio": 0.2}
    paper |= {"shift_mean_width": 4, "shift_scale_width": 4, "kl_weight": 0.5}
    paper |= {"distill_weight": 1, "distill_temperature": 2, "top_k": 50, "top_p": 1, "temperature": 1}
    paper |= {"adam_epsilon": 1e-6, "max_grad_norm": None, "shift_scale_floor": 1e-8}
    paper |= {"answer_weight": 0.5, "lm_weight": 0.25, "kl_cycles": 4, "warmup": 0.1}
    assert shipped_settings("gpt2", "pcgr").items() >= paper.items()


@pytest.mark.parametrize("method", ["pcgr", "pcgr_plus", "pcll", "dcl"])
def test_no_text_recipe_has_a_latent_of_its_own(method):
    found = [shipped_settings(recipe, method) for recipe in ("gpt2", "gpt2_tiny", "chat", "chat_small")]
    latents = [{name: settings[name] for name in Latent.model_fields} for settings in found]
    assert latents == [latents[0] | {"latent_scale": "auto"}] * 4


@pytest.mark.parametrize(
    ("recipe", "own"),
    [
        ("resnet18_cifar", {"lr": 0.05, "lwf_weight": 10, "image_size": 32, "autoaugment": True, "stem_pool": False}),
        ("resnet18_tinyimagenet", {"lr": 0.001, "lwf_weight": 10, "image_size": 64, "autoaugment": False}),
        (
            "resnet18_imagenet",
            {"lr": 0.05, "lwf_weight": 5, "image_size": 224, "stem_pool": True, "crop": "photo"}
            | {"decoder_batch_size": 128},
        ),
    ],
)
def test_resnet18_resolves_to_the_pdr_papers_values(recipe, own):
    paper = {"alpha": 0.05, "decoder_lr": 0.002, "decoder_epochs": 20, "decoder_batch_size": 400, "decoder_width": 512}
    paper |= {"adapter_epochs": 20, "adapter_views": None, "epochs": 100, "first_epochs_factor": 2, "batch_size": 128}
    paper |= {"head": "cosine", "head_scale": 1, "width": 64, "classifier": "nearest_mean", "decoder_temperature": 1}
    assert shipped_settings(recipe, "pdr").items() >= (paper | own).items()


def test_every_shipped_setting_is_a_known_one():
    project = load_project(ROOT)
    resolver = Resolver(project.config, project.catalog)
    for recipe in CATALOG.recipes.values():
        resolver.check_layer(families()[recipe.family], Layer(recipe.settings, ()))
    for family in ("text", "vision"):
        for name, method in CATALOG.methods_of(family).items():
            for recipe, settings in (
                {"gpt2" if family == "text" else "resnet18": method.settings} | method.recipes
            ).items():
                assert settings.keys() <= shipped_settings(recipe, name).keys(), name


def test_layers_win_in_the_contracts_order(tmp_path):
    config = text_config(tmp_path, ["lamol_t", "mine"], settings={"top_p": 0.3, "temperature": 0.3, "warmup": 0.3})
    config["recipes"]["small"] |= {"top_k": 1, "top_p": 0.1, "weight_decay": 0.1}
    config["methods"] = {"mine": {"base": "lamol_t", "temperature": 0.4, "warmup": 0.4}}
    config["studies"]["s"]["sweep"] = {"warmup": [0.5]}
    settings = plan_of(config).studies["s"].methods["mine (warmup=0.5)"].settings
    assert [settings[x] for x in ("weight_decay", "top_k", "top_p", "temperature", "warmup")] == [
        0.1,
        20,
        0.3,
        0.4,
        0.5,
    ]


def test_yaml_scalars_stay_text():
    values = parse_document("a: [007, NA, 1.0, no, 5e-5, 12:30, 'null', null]\n010: x", "f").values
    assert values == {"a": ["007", "NA", "1.0", "no", "5e-5", "12:30", "null", None], "010": "x"}


def test_an_overlay_merges_mappings_replaces_lists_and_drops_nulls(tmp_path):
    overlay = tmp_path / "o.yaml"
    overlay.write_text(
        "studies:\n  quickstart_text:\n    seeds: [3]\n    orders: {forward: null, mine: [demo_slots]}\n"
    )
    study = load_project(ROOT, [overlay]).config.studies["quickstart_text"]
    assert (study.recipe, study.seeds, study.orders) == ("gpt2_tiny", [3], {"mine": ["demo_slots"]})


def with_value(config, path, value):
    config = copy.deepcopy(config)
    *above, last = path.split(".")
    place = config
    for key in above:
        place = place.setdefault(key, {})
    place[last] = value
    return config


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("ouput", "x", "ouput: unknown key 'ouput'. Did you mean 'output'?"),
        ("run", ["nope"], "run[0]: unknown study 'nope'"),
        ("studies.s.seed", [1], "studies.s.seed: unknown key 'seed'. Did you mean 'seeds'?"),
        ("studies.s.seeds", [1, 1], "studies.s.seeds: 1 is listed twice"),
        ("studies.s.seeds", [-1], "studies.s.seeds[0]: Input should be greater than or equal to 0"),
        ("studies.s.recipe", "gpt3", "studies.s.recipe: unknown recipe 'gpt3'. Did you mean 'gpt2'?"),
        ("studies.s.methods", ["pcrg"], "studies.s.methods[0]: unknown method 'pcrg'. Did you mean 'pcgr'?"),
        ("studies.s.methods", ["pdr"], "unknown method 'pdr'"),
        (
            "studies.s.settings.epoch",
            1,
            "studies.s.settings.epoch: unknown text setting 'epoch'. Did you mean 'epochs'?",
        ),
        ("studies.s.settings.epochs", 1.5, "studies.s.settings.epochs: Input should be a valid integer"),
        ("studies.s.settings.lr", "nan", "studies.s.settings.lr: Input should be"),
        ("studies.s.settings.heads", 5, "must be a multiple of heads"),
        ("studies.s.settings.backbone", "../no where", "neither a folder nor a Hugging Face id"),
        ("studies.s.orders.o", ["pet"], "studies.s.orders.o[0]: unknown task 'pet'. Did you mean 'pets'?"),
        ("studies.s.orders.o", ["pets", "pets"], "'pets' is listed twice"),
        ("studies.s.orders.o", "pets", "unknown shipped order 'pets'"),
        ("studies.s.orders", {"../x": ["pets"]}, "cannot be a name"),
        ("studies.s.groups.g", ["p"], "studies.s.groups.g[0]: unknown order 'p'"),
        ("studies.s.dataset", "digits", "is a text recipe"),
        ("studies.s.sweep.replay_ratio", [0.1], "no method of this study reads this setting"),
        ("studies.s.sweep.lr", [0.1, 0.1], "is listed twice"),
        ("studies.s.pick", "ap", "`pick` needs a `sweep`"),
        ("studies.s.tables.t", {"kind": "score"}, "unknown kind 'score'. Did you mean 'scores'?"),
        ("studies.s.tables.t", {"kind": "paired", "baseline": "x"}, "studies.s.tables.t.baseline: unknown method 'x'"),
        ("studies.s.tables.t", {"kind": "diversity"}, "no run of this table makes pseudo-samples"),
        ("studies.s.tables.runs", {"kind": "scores"}, "already has a file of this name"),
        ("studies.s.figures.f", {"kind": "prototype_error"}, "this figure needs `prototype_error: true`"),
        ("methods.unused", {"base": "pcgr", "ratio": 1}, "methods.unused.ratio: unknown text setting"),
        ("methods.finetune", {"replay_ratio": 1}, "finetune does not read this setting"),
        ("methods", {"a": {"base": "b"}, "b": {"base": "a"}}, "the bases form a circle"),
        ("recipes.mine", {"epochs": 1}, "the key 'base' is missing"),
        ("tasks.pets.train", "gone.csv", "gone.csv is not a file"),
        ("tasks.pets.input", "inputs", "pets_train.csv:1: unknown column 'inputs'. Did you mean 'input'?"),
        ("tasks.pets.metric", "blue", "tasks.pets.metric: unknown metric 'blue'. Did you mean 'bleu'?"),
        ("tasks.pets.metric", "joint_goal_accuracy", "cannot read the answer"),
    ],
)
def test_a_fault_is_named_with_its_line_key_and_fix(tmp_path, path, value, message):
    with pytest.raises(UserError, match=r"study\.yaml:\d+: ") as caught:
        plan_of(with_value(text_config(tmp_path), path, value))
    assert message in str(caught.value)


def test_the_line_is_that_of_the_key(tmp_path):
    overlay = tmp_path / "o.yaml"
    overlay.write_text(f"output: {tmp_path}\nstudies:\n  quickstart_text:\n    methods:\n      - pcgr\n      - nope\n")
    with pytest.raises(UserError, match=r"o\.yaml:6: studies\.quickstart_text\.methods\[1\]"):
        make_plan(load_project(ROOT, [overlay]))


@pytest.mark.parametrize(
    ("text", "message"), [("a: 1\na: 2", "f:2: the key 'a' appears twice"), ("a: &x [*x]", "alias"), ("[1]", "mapping")]
)
def test_yaml_that_would_lose_something_is_refused(text, message):
    with pytest.raises(UserError, match=message):
        parse_document(text, "f")


def test_what_is_harmless_but_surprising_gets_a_note(tmp_path):
    config = text_config(tmp_path, settings={"replay_ratio": 0.5})
    config["tasks"]["pets"] |= {"test": config["tasks"]["pets"]["train"], "allow": ["overlap"]}
    assert plan_of(config).studies["s"].notes == [
        "No method of this study reads the setting replay_ratio.",
        "pets: 24 of 24 test inputs are also training inputs.",
    ]


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        ({"base": "lwf", "drift": "pdr"}, "would change nothing"),
        ({"base": "fetril", "drift": "sdc"}, "nothing drifts"),
        ({"base": "joint", "drift": "ldc", "classifier": "nearest_mean"}, "nothing drifts"),
        ({"base": "fetril", "classifier": "head"}, "knows only the first task's classes"),
        ({"base": "abd", "generator_match_weight": 1}, "abd does not store the statistics"),
        ({"base": "abd", "encoder": "torchvision:convnext_tiny", "image_size": 32}, "has no BatchNorm layer"),
        ({"base": "lwf", "encoder": "torchvision:resnet17"}, "unknown torchvision model 'resnet17'"),
        ({"base": "lwf", "pretrained": True}, "has no pretrained weights"),
        ({"base": "lwf", "width": 4}, "greater than or equal to 8"),
    ],
)
def test_parts_that_make_no_sense_together_are_refused(tmp_path, variant, message):
    with pytest.raises(UserError, match=message):
        plan_of(vision_config(tmp_path, ["mine"]) | {"methods": {"mine": variant}})


def test_planning_and_tables_import_neither_torch_nor_transformers(tmp_path):
    script = (
        "import sys, pathlib, cl_core.cli, cl_core.report.jobs, cl_core.report.page.section\n"
        "import cl_core.launch.opening\n"
        f"cl_core.cli.main(['--workflow', {str(ROOT)!r}, 'status', '--config', 'output=out'])\n"
        "assert not {'torch', 'transformers', 'snakemake'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
