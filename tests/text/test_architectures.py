"""Tiny random models of the common architectures, against their own `forward` and `generate`."""

import pytest
import torch
import transformers
from support import compute, plan_of, steps_of, text_config
from torch.nn import functional as F

from cl_core.config.text import Backbone
from cl_core.errors import UserError
from cl_core.migrate.lookup import LegacyLookup
from cl_core.migrate.records import converted
from cl_core.text.batch import Batch
from cl_core.text.decoding.generation import generate
from cl_core.text.language_model import LanguageModel
from cl_core.text.model.tokenizer import BuiltInTokenizer
from cl_core.train.lora.mixture import LoraMixture

SHAPE = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
GROUPED = SHAPE | {"num_key_value_heads": 2}
HEADS = GROUPED | {"head_dim": 8}
EXPERTS = {"num_experts_per_tok": 2}
LINEAR = {"linear_key_head_dim": 8, "linear_value_head_dim": 8, "linear_num_key_heads": 2, "linear_num_value_heads": 2}
MODELS = {
    "granite": GROUPED | {"logits_scaling": 8.0, "embedding_multiplier": 3.0},
    "gemma2": HEADS | {"sliding_window": 6, "final_logit_softcapping": 2.0},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 4},
    "phi3": GROUPED,
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 4},
    "llama": GROUPED,
    "mistral": HEADS | {"sliding_window": 6},
    "mixtral": HEADS | EXPERTS | {"num_local_experts": 3},
    "qwen2": GROUPED,
    "qwen3": HEADS,
    "qwen3_5_text": HEADS | LINEAR | {"layer_types": ["linear_attention", "full_attention"]},
    "lfm2": GROUPED | {"layer_types": ["conv", "full_attention"]},
    "gemma": HEADS,
    "gemma3_text": HEADS | {"sliding_window": 6},
    "cohere": GROUPED | {"logit_scale": 0.0625},
    "phi": SHAPE,
    "olmo2": GROUPED,
    "smollm3": GROUPED,
    "starcoder2": GROUPED,
    "gpt_neox": SHAPE,
    "gpt_neo": {"hidden_size": 32, "num_layers": 2, "num_heads": 4, "attention_types": [[["global", "local"], 1]]},
    "gptj": {"n_embd": 32, "n_layer": 2, "n_head": 4, "rotary_dim": 4},
    "gpt_bigcode": {"n_embd": 32, "n_layer": 2, "n_head": 4},
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 4},
    "falcon": {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4},
    "mpt": {"d_model": 32, "n_layers": 2, "n_heads": 4},
    "opt": {
        "hidden_size": 32,
        "word_embed_proj_dim": 16,
        "ffn_dim": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
    },
    "rwkv": {"hidden_size": 32, "num_hidden_layers": 2},
}
REFUSED = {
    "t5": {"d_model": 32, "d_ff": 32, "d_kv": 8, "num_layers": 1, "num_heads": 4},
    "bert": SHAPE,
}
QUICK = 4


def saved(folder, kind, auto=transformers.AutoModelForCausalLM):
    torch.manual_seed(0)
    ids = {"vocab_size": 2048, "bos_token_id": 2047, "eos_token_id": 2047, "pad_token_id": 2047}
    options = {"tie_word_embeddings": False} | (MODELS | REFUSED)[kind]
    model = auto.from_config(transformers.AutoConfig.for_model(kind, **ids, **options))
    for parameter in (x for x in model.parameters() if x.ndim == 2 and kind != "rwkv"):
        parameter.data.normal_(std=0.3)
    model.save_pretrained(folder)
    BuiltInTokenizer().save(folder)
    return folder


def loaded(folder, **settings):
    return LanguageModel(Backbone(backbone=str(folder), **settings), folder).eval()


def study(tmp_path, folder, method="finetune", **settings):
    return text_config(tmp_path, [method], settings={"backbone": str(folder), "epochs": 1} | settings)


@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=[pytest.mark.slow] * (at >= QUICK)) for at, kind in enumerate(MODELS)]
)
@torch.no_grad()
def test_the_loss_and_the_answers_are_the_models_own(tmp_path, kind):
    lm = loaded(saved(tmp_path, kind))
    items = lm.template.encode("t", [("my kettle never arrived at all", "delivery"), ("a", "b"), ("the end", "no")])
    losses = [
        F.cross_entropy(lm.model(ids[None]).logits[0, :-1], ids[1:], reduction="none")
        for ids in (torch.tensor(item.tokens) for item in items)
    ]
    torch.testing.assert_close(lm.mean_loss(Batch(items, "cpu"), "all"), torch.cat(losses).mean(), atol=1e-4, rtol=1e-4)

    prompts = [item.tokens[: item.answer_start - at] for at, item in enumerate(items)]

    def own(prompt):
        ids = torch.tensor([prompt])
        options = {"max_new_tokens": 6, "do_sample": False, "eos_token_id": lm.template.end}
        return lm.model.generate(ids, attention_mask=torch.ones_like(ids), **options)[0, len(prompt) :].tolist()

    # A token that one sequence writes becomes the end token, so that it leaves the batch early.
    lm.template.end = own(prompts[1])[2]
    expected = [lm.template.tokenizer.decode([x for x in own(prompt) if x != lm.template.end]) for prompt in prompts]
    assert [x.text for x in generate(lm, prompts, 6)] == expected
    assert lm.decodes_with_cache or kind in ("mamba", "rwkv")
    lm.decodes_with_cache = False
    assert [x.text for x in generate(lm, prompts, 6)] == expected


def test_lora_on_a_fused_projection_moves_the_queries_and_values_alone(tmp_path):
    lm = loaded(saved(tmp_path, "phi3"))
    fused, loras = lm.model.model.layers[0].self_attn.qkv_proj, LoraMixture(lm.model, rank=2, alpha=2, dropout=0)
    loras.add_set()
    for pair in loras.sets[0]:
        pair.b.data.normal_()
    before, states = fused.weight.clone(), torch.randn(3, 32)
    attached = fused(states)
    loras.merge()
    assert (fused.weight != before).any(dim=1).tolist() == [True] * 32 + [False] * 16 + [True] * 16
    torch.testing.assert_close(fused(states), attached)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "method"), [("phi3", "o_lora"), ("gpt_neo", "sapt"), ("mamba", "pcgr"), ("qwen3_5_text", "lamol_t")]
)
def test_methods_train_on_other_layouts(tmp_path, kind, method):
    agenda = compute(study(tmp_path, saved(tmp_path / "model", kind), method, replay_refills=0, epochs=3))
    curves = [agenda.store.facts(step.id)["curves"]["train"] for step in steps_of(agenda.plan, "train_task")]
    assert len(curves) == 2 and all(curve[-1]["loss"] < curve[0]["loss"] for curve in curves)


@pytest.mark.parametrize(
    ("kind", "auto", "method", "message"),
    [
        (
            "t5",
            "AutoModelForSeq2SeqLM",
            "pcgr",
            "is an encoder-decoder model, and this method needs a decoder-only one",
        ),
        ("bert", "AutoModelForMaskedLM", "finetune", r"is a masked language model \(bert\)"),
        ("llama", "AutoModel", "finetune", "lacks 1 weights of a llama language model, such as lm_head.weight"),
        ("gpt_neox", "AutoModelForCausalLM", "o_lora", "values of GPTNeoXForCausalLM cannot be adapted apart"),
        ("gpt_bigcode", "AutoModelForCausalLM", "o_lora", "values of GPTBigCodeForCausalLM cannot be adapted apart"),
        ("mamba", "AutoModelForCausalLM", "adapter", "and mamba is not"),
    ],
)
@pytest.mark.parametrize("is_large", [False, True])
def test_what_is_not_supported_is_refused_while_planning(tmp_path, monkeypatch, kind, auto, method, message, is_large):
    if is_large:
        monkeypatch.setattr("cl_core.text.planning.language_models.LARGEST_TRIED_BYTES", 0)
    with pytest.raises(UserError, match=message):
        plan_of(study(tmp_path, saved(tmp_path / "model", kind, getattr(transformers, auto)), method))


def test_a_folder_without_a_tokenizer_is_refused_while_planning(tmp_path):
    for file in saved(tmp_path / "model", "gpt2").glob("tokenizer*"):
        file.unlink()
    with pytest.raises(UserError, match="model has no tokenizer"):
        plan_of(study(tmp_path, tmp_path / "model"))
    with pytest.raises(UserError, match="model has no tokenizer"):
        loaded(tmp_path / "model")


def test_special_tokens_count_in_the_template_and_not_in_data(tmp_path):
    folder = saved(tmp_path / "model", "gpt2")
    template = loaded(folder, prompt="<|end|>{task}", question="<|end|>").template
    [item] = template.encode("t", [("a <|end|> b", "c")])
    assert [at for at, token in enumerate(item.tokens) if token == 2047] == [0, 1, item.input_end, len(item.tokens) - 1]
    with pytest.raises(UserError, match="`question` holds the end token"):
        plan_of(study(tmp_path, folder, "lamol_t", question="<|end|>"))


@pytest.mark.parametrize(
    ("kind", "prompt", "was_wrong"), [("granite", "", True), ("gpt2", "<|end|>", True), ("gpt2", "<b>", False)]
)
@pytest.mark.parametrize("was_checked", [False, True])
def test_of_format_1_only_the_steps_that_misread_their_model_lose_their_key(
    tmp_path, kind, prompt, was_wrong, was_checked
):
    plan = plan_of(study(tmp_path, saved(tmp_path / "model", kind), prompt=prompt))
    step = steps_of(plan, "train_task")[0]
    old = {"format": 1, "kind": step.kind, "key": step.key[:-16] + "0" * 16, "parents": step.roles}
    old |= {"settings": step.settings, "facts": {"is_backbone_checked": was_checked}}
    found = {f"{step.kind}/{old['key']}": old}
    [new_id] = converted(found, {}, LegacyLookup(tmp_path, plan.steps.values())).ids.values()
    assert (new_id == step.id) == (was_checked or not was_wrong)
    # Without the model, it counts as wrong until a plan says where that is.
    assert bool(converted(found, {}, LegacyLookup(tmp_path)).doubts) != was_checked
