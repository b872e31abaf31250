import random

import pytest
import torch
import transformers
from shortcuts import last_text_task_cut
from support import accumulate, build, compute, read_csv, steps_of, text_config
from torch.nn import functional as F

from cl_core.config.text import Backbone, Replay
from cl_core.files import read_json
from cl_core.text.batch import Batch
from cl_core.text.decoding.generation import generate, sample_tokens
from cl_core.text.language_model import LanguageModel
from cl_core.text.lesson import schedule
from cl_core.text.model.sequences import Template
from cl_core.text.model.tokenizer import BuiltInTokenizer, PretrainedTokenizer


def gradient(module):
    flat = torch.cat([x.grad.flatten() for x in module.parameters() if x.grad is not None])
    module.zero_grad()
    return flat


@pytest.fixture(params=["gpt2", "llama", "gpt_neox"])
def lm(request):
    """The last has padded rows, and the others packed ones."""
    torch.manual_seed(0)
    lm = LanguageModel(Backbone(backbone="scratch", width=32, heads=2, max_tokens=64), None)
    if request.param != "gpt2":
        sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
        config = transformers.AutoConfig.for_model(request.param, vocab_size=2048, **sizes)
        lm.model, lm.packs = transformers.AutoModelForCausalLM.from_config(config), request.param == "llama"
    with torch.no_grad():
        for parameter in lm.parameters():
            parameter.mul_(5 if parameter.ndim > 1 else 1)
    return lm.eval()


def test_any_text_survives_the_built_in_tokenizer():
    tokenizer, stream = BuiltInTokenizer(), random.Random(0)
    texts = ["".join(stream.choices([*"aZ 0\n\té中😀_", " the", "<|endoftext|>", "<unk>"], k=12)) for _ in range(200)]
    encoded = tokenizer.encode(texts)
    assert list(map(tokenizer.decode, encoded)) == texts
    assert max(map(max, encoded)) < tokenizer.end
    assert len(tokenizer.encode([" what is my balance"])[0]) == 4


def test_an_over_long_example_keeps_its_answer():
    template = Template(BuiltInTokenizer(), Backbone(prompt="", max_input_words=50), 32)
    long, short = template.encode("t", [("one " * 100, "the end"), ("one", "the end")])
    assert (len(long.tokens), long.cut, short.cut) == (32, True, False)
    assert long.tokens[long.input_end :] == short.tokens[short.input_end :]
    assert template.tokenizer.decode(long.tokens[long.answer_start : -1]) == " the end"
    assert template.questions("t", ["one"], 8)[0].tokens == short.tokens[: short.answer_start]


def test_the_batched_loss_and_gradient_equal_plain_transformers(lm):
    items = lm.template.encode("t", [("word " * n, "yes " * (9 - n)) for n in range(1, 9)] + [("a", "b")])
    ours = lm.mean_loss(Batch(items, "cpu"), "answer")
    ours.backward()
    our_gradient, total = gradient(lm), 0
    for item in items:
        tokens = torch.tensor(item.tokens)
        logits = lm.model(tokens[None]).logits[0]
        total += F.cross_entropy(logits[item.answer_start - 1 : -1], tokens[item.answer_start :], reduction="sum")
    plain = total / sum(len(item.tokens) - item.answer_start for item in items)
    plain.backward()
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(our_gradient, gradient(lm), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("method", ["finetune", "lamol_t"])
def test_batch_8_and_batch_2_four_times_give_the_same_gradient(lesson_of, method):
    gradients = []
    for size in (8, 2):
        lesson = lesson_of(method, micro_batch_size=size)
        accumulate(lesson, lesson.examples)
        gradients.append(gradient(lesson.method))
    assert len({len(item.tokens) for item in lesson.examples}) > 3
    torch.testing.assert_close(*gradients, atol=1e-6, rtol=1e-4)


@pytest.mark.parametrize("method", ["pcll", "sapt", "adapter"])
def test_activation_checkpointing_changes_no_gradient(lesson_of, method):
    gradients = []
    for is_on in (False, True):
        lesson = lesson_of(method, activation_checkpointing=is_on, dropout=0.1)
        assert lesson.method.train().lm.model.is_activation_checkpointing == is_on
        accumulate(lesson, lesson.examples)
        gradients.append(gradient(lesson.method))
    torch.testing.assert_close(*gradients)


def test_cached_batched_decoding_equals_one_by_one_and_the_latent_reaches_every_token(lm):
    prompts = [[lm.template.end, *range(300, 300 + length)] for length in (5, 1, 9, 3, 2)]
    shift, start = 0.1 * torch.randn(5, 32), torch.randn(5, 32)

    @torch.no_grad()
    def plain(row, shifted_tokens=99):
        tokens = list(prompts[row])
        for _ in range(12):
            embedded = torch.cat([start[row, None], lm.embed(torch.tensor(tokens[1:]))])
            embedded[:shifted_tokens] += shift[row]
            token = int(lm.model(inputs_embeds=embedded[None]).logits[0, -1].argmax())
            if token == lm.template.end:
                return tokens[len(prompts[row]) :], True
            tokens.append(token)
        return tokens[len(prompts[row]) :], False

    # Make a token that one sequence writes the end token, so that it leaves the batch early.
    lm.template.end = plain(0)[0][3]
    expected = [plain(row) for row in range(5)]
    assert {ended for _, ended in expected} == {True, False}
    for size in (1, 5):
        written = generate(lm, prompts, 12, shift=shift, start=start, batch_size=size)
        assert [(x.text, x.ended) for x in written] == [
            (lm.template.tokenizer.decode(x), ended) for x, ended in expected
        ]
    assert [plain(row, len(prompts[row])) for row in range(5)] != expected, "a shift of the prompt alone must differ"


def test_top_k_then_top_p():
    logits = torch.tensor([0.1, 0.4, 0.3, 0.2]).log().expand(20_000, 4)
    torch.manual_seed(0)
    # The top three renormalise to 4/9, 3/9 and 2/9, and the first two of those pass 0.7.
    drawn = sample_tokens(logits, Replay(top_k=3, top_p=0.7, temperature=1)).bincount(minlength=4) / 20_000
    assert drawn.tolist() == pytest.approx([0, 4 / 7, 3 / 7, 0], abs=0.01)


def test_warm_up_then_linear_decay():
    assert [schedule(step, 10, 0.2) for step in range(10)] == [
        0.5,
        1,
        1,
        7 / 8,
        6 / 8,
        5 / 8,
        4 / 8,
        3 / 8,
        2 / 8,
        1 / 8,
    ]


def test_two_seeds_start_from_different_weights_and_predictions_lie_beside_references(tmp_path):
    folder = build(text_config(tmp_path, seeds=[0, 1], settings={"epochs": 50}, orders={"o": ["pets"]}))
    assert [row["ap"] for row in read_csv(folder / "runs.csv")] == ["100.0", "100.0"]
    first, second = (read_json(file)["sha256"] for file in (tmp_path / "out/store").glob("train_task/*/step.json"))
    assert first != second
    lines = (tmp_path / "out/runs/s/o/finetune/seed0/predictions/step1.jsonl").read_text().splitlines()
    assert '{"task": "pets", "input": "some big dog", "references": ["walk"], "prediction": "walk"}' in lines


@pytest.mark.slow
@last_text_task_cut("pets", 1)
def test_pcgr_takes_real_steps_on_pretrained_distilgpt2(tmp_path):
    settings = {"backbone": "distilbert/distilgpt2", "epochs": 8, "train_examples": 4, "eval_examples": 2, "lr": 3e-4}
    settings |= {"batch_size": 8, "prompt": "{task}:", "replay_ratio": 1, "top_k": 3}
    settings |= {"precision": "fp32", "max_grad_norm": 5, "adam_epsilon": 1e-8}
    agenda = compute(text_config(tmp_path, ["pcgr"], recipe="gpt2", settings=settings) | {"keep_checkpoints": "final"})
    first, second = (agenda.store.record(step.id)["facts"] for step in steps_of(agenda.plan, "train_task"))
    curve = first["curves"]["train"]
    assert curve[-1]["lm"] < 0.7 * curve[0]["lm"]
    assert second["curves"]["train"][0]["replay"] > 0
    assert len(first["backbone"]["commit"]) == 40
    tokenizer = PretrainedTokenizer(tmp_path / "out/data/models/distilbert--distilgpt2")
    assert tokenizer.end not in tokenizer.encode(["<|endoftext|>"])[0]
