"""A folder of sentence-transformers gives that library's embeddings."""

import json
import random
import re
import shutil

import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Normalize, Pooling, Transformer
from support import build, compute, plan_of, small_encoder, steps_of, text_config

from cl_core.api import UserError, load_predictor, save
from cl_core.text.steps.loading import build_method

TEXTS = ["my red dog", "  the big  cat ", "unheard of", "a old fish " * 6 + "blue monday " * 30]


def saved(folder, pooling="cls", dense=True, prompt=None, tokens=24, includes_prompt=True, normalises=False):
    torch.manual_seed(0)
    body = Transformer(str(small_encoder(folder.parent / "body")), max_seq_length=tokens)
    modules = [body, Pooling(32, pooling, include_prompt=includes_prompt)]
    modules += [Dense(32, 12)] * dense + [Normalize()] * normalises
    prompts = {"prompts": {"own": prompt}, "default_prompt_name": "own"} if prompt else {}
    SentenceTransformer(modules=modules, device="cpu", **prompts).save(str(folder), create_model_card=False)
    return folder


def config_of(folder, encoder, **settings):
    return text_config(folder, ["nearest_embedding"], settings={"sentence_encoder": str(encoder)} | settings)


def first_step(config):
    return steps_of(plan_of(config), "train_task")[0]


def embedded(step, folder, texts=TEXTS):
    lm = build_method(step, folder).lm
    return lm.embeddings(lm.template.questions("task", texts, 0))


def expected(model, texts=TEXTS, **options):
    return model.encode(texts, convert_to_tensor=True, normalize_embeddings=True, **options)


@pytest.mark.parametrize("seed", range(8))
def test_any_pooling_layer_prompt_and_length_give_the_librarys_embeddings(tmp_path, seed):
    choose = random.Random(seed).choice
    pooling, flags = ["mean", "cls", "max", "lasttoken"][seed % 4], [True, False]
    options = choose(flags), choose([None, "some big "]), choose([16, 40, 62]), choose(flags), choose(flags)
    folder = saved(tmp_path / "model", pooling, *options)
    found = embedded(first_step(config_of(tmp_path, folder)), folder)
    torch.testing.assert_close(found, expected(SentenceTransformer(str(folder), device="cpu")))


def test_the_settings_win_over_the_folder(tmp_path):
    model = SentenceTransformer(str(folder := saved(tmp_path / "model", prompt="some ")), device="cpu")
    model.max_seq_length, settings = 40, {"sentence_prompt": "one ", "sentence_tokens": 40}
    step = first_step(config_of(tmp_path, folder, **settings))
    torch.testing.assert_close(embedded(step, folder), expected(model, prompt="one "))
    step = first_step(config_of(tmp_path, folder, cut_input="start", **settings))
    # Of 40 tokens, the two marks and the prompt leave 37.
    last_words = [" ".join(TEXTS[-1].split()[-37:])]
    torch.testing.assert_close(embedded(step, folder, TEXTS[-1:]), expected(model, last_words, prompt="one "))


@pytest.mark.parametrize(("settings", "warns"), [({}, True), ({"sentence_prompt": "query: "}, False)])
def test_a_prefix_that_only_the_model_card_names_is_pointed_out(tmp_path, settings, warns):
    folder = saved(tmp_path / "model", "mean", dense=False, tokens=62)
    (folder / "README.md").write_text('Each text should start with "query: ".')
    agenda = compute(config := config_of(tmp_path, folder, **settings))
    assert ('Set `sentence_prompt: "query: "`' in str(agenda.store.record(first_step(config).id)["warnings"])) == warns


def test_only_a_folder_that_does_more_than_take_the_mean_has_a_further_key(tmp_path):
    plain = saved(tmp_path / "plain", "mean", dense=False, tokens=62, normalises=True)
    assert first_step(config_of(tmp_path, plain)).sentence_model is None
    step = first_step(config := config_of(tmp_path, folder := saved(tmp_path / "model")))
    pooling = folder / "1_Pooling/config.json"
    pooling.write_text(pooling.read_text().replace('"cls"', '"max"'))
    assert first_step(config).id != step.id
    with pytest.raises(UserError, match=r"subfolders of .* have changed"):
        embedded(step, folder)


def test_a_folder_that_is_incomplete_or_names_foreign_code_stops_planning(tmp_path):
    config = config_of(tmp_path, folder := saved(tmp_path / "model"))
    shutil.rmtree(folder / "2_Dense")
    with pytest.raises(UserError, match="lacks 2_Dense, which holds its Dense module"):
        plan_of(config)
    (folder / "modules.json").write_text(json.dumps([{"path": "", "type": "mine.Pooling"}]))
    with pytest.raises(UserError, match=r"names 'mine\.Pooling'"):
        plan_of(config)


def test_its_run_and_its_export_agree(tmp_path):
    build(config_of(tmp_path, folder := saved(tmp_path / "model", "max", prompt="some ")))
    predictor, scope = load_predictor(tmp_path / "out/runs/s/o/nearest_embedding/seed0"), {}
    ranked = predictor.rank(TEXTS[:1], k=6)
    predictor.export(tmp_path / "export")
    save(tmp_path / "out/runs/s/o/nearest_embedding/seed0", tmp_path / "state")
    shutil.rmtree(folder)
    assert load_predictor(tmp_path / "state").rank(TEXTS[:1], k=6).equals(ranked)
    exec(re.search(r"```python\n(.*?)```", (tmp_path / "export/README.md").read_text(), re.DOTALL)[1], scope)
    probabilities = dict(zip(ranked["label"], ranked["probability"], strict=True))
    assert scope["load"](tmp_path / "export")(TEXTS[0]) == pytest.approx(probabilities, abs=1e-3)
