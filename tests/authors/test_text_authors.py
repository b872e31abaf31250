"""LAMOL's and O-LoRA's own code work out each update's loss and gradient from our weights, on our batches.

`AUTHORS_CODE` names a folder with `LAMOL` (chho33, at 03c31d9) and `O-LoRA` (cmnfriend, at 07117e1).
"""

import ast
import logging
import os
import sys
from contextlib import nullcontext
from dataclasses import replace
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Union

import pytest
import torch
import transformers
from lockstep import copies, gap, gradients, watching
from support import compute, small_backbone, text_config
from torch import nn
from torch.nn import functional as F

from cl_core.config.text import Replay
from cl_core.text.lesson import Lesson
from cl_core.train.lora.layers import projections

CHECKOUTS = os.environ.get("AUTHORS_CODE")
pytestmark = pytest.mark.skipif(not CHECKOUTS, reason="AUTHORS_CODE names no folder with the authors' repositories")


def our_run(folder, name, **settings):
    """For each of three tasks, its method and all that happened in each update."""
    tasks, fit, now = [], Lesson.fit, SimpleNamespace()

    def noting_fit(lesson, loss):
        parameters = dict(lesson.method.named_parameters())
        if lesson.step.parents.replay:
            # So small a model may write nothing usable, so real examples stand for what it wrote.
            lesson.replayed = [replace(item, replayed=True) for old in tasks for item in old.examples[:6]]
        tasks.append(task := SimpleNamespace(method=lesson.method, examples=lesson.examples, steps=[]))

        def noting_loss(lesson, batch):
            now.items = batch.whole
            return loss(lesson, batch)

        def before(optimiser, losses):
            found = {"loss": sum(losses), "weights": copies(parameters), "gradients": gradients(parameters)}
            task.steps.append(SimpleNamespace(items=now.items, **found))

        with watching(before, lambda: None):
            fit(lesson, noting_loss)

    # Gradients are read where the optimiser gets them, so they must not be clipped.
    settings |= {"max_grad_norm": None, "micro_batch_size": 7}
    config = text_config(folder, [name], settings=settings, orders={"o": ["colours", "pets", "days"]})
    # Inputs and answers of several lengths, so that padding and the weights of the means matter.
    for task in config["tasks"].values():
        file = Path(task["train"])
        file.write_text(file.read_text().replace("my big ", "").replace("\nthe old", " now\nthe old"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Lesson, "fit", noting_fit)
        compute(config)
    assert len(tasks) == 3
    return tasks


def parsed(file):
    return ast.parse(Path(CHECKOUTS, file).read_text())


def executed(nodes, **names):
    """Their modules parse the command line, or need other releases of their libraries, so only parts of them run."""
    exec(compile(ast.Module(list(nodes), []), "authors", "exec"), names)
    return SimpleNamespace(**names)


def defined(file, wanted, **names):
    return executed((x for x in ast.walk(parsed(file)) if getattr(x, "name", None) in wanted), **names)


def assert_same(step, loss, ours, theirs):
    assert step.loss == pytest.approx(loss, rel=1e-5)
    assert gap(ours, theirs) < 1e-4


def lamols_defaults():
    calls = (x for x in ast.walk(parsed("LAMOL/settings.py")) if isinstance(x, ast.Call))
    options = (x for x in calls if getattr(x.func, "attr", "") == "add_argument")
    return {x.args[0].value[2:]: ast.literal_eval(y.value) for x in options for y in x.keywords if y.arg == "default"}


@pytest.mark.parametrize("name", ["lamol_t", "lamol_g"])
def test_lamol(tmp_path, name):
    # A question of one token is their ANS.
    tasks = our_run(tmp_path, name, question="?", epochs=14)
    template = tasks[0].method.lm.template
    (ans,), start = template.question, template.tokenizer.start
    args = SimpleNamespace(**lamols_defaults(), use_sep=False, max_len=48, add_task_tokens=name == "lamol_t")
    special = {"ans_token": ans, "eos_token": template.end, "pad_token": 0}
    wanted = ["QADataset", "WrapModel", "get_losses", "get_gen_token", "varlen_collate_fn"]
    wanted += ["pad_to_max_len", "pad_all_to_max_len", "logits_to_tokens", "top_k_top_p_filtering"]
    names = {"torch": torch, "Dataset": object, "args": args, "SPECIAL_TOKEN_IDS": special, "FILL_VAL": -1}
    theirs = defined("LAMOL/utils.py", wanted, F=F, **names)
    args.top_k_qa = 1
    model = transformers.GPT2LMHeadModel(tasks[0].method.lm.model.config)
    size, table = model.config.vocab_size, model.transformer.wte.weight
    weight = torch.ones(size).index_fill(0, torch.tensor(ans), args.tokens_weight)
    criterion, examples = nn.CrossEntropyLoss(weight, ignore_index=-1), theirs.QADataset([], "train", None)
    tokens, texts = {}, []

    def network(ids):
        """Our generation tokens are no outputs, and our QA has a start token where their LM has a generation token."""
        embedded = F.embedding(ids, torch.cat([table, torch.stack(list(tokens.values()))]))
        if ids[0, 0] >= size:
            return (model(inputs_embeds=embedded).logits,)
        embedded = torch.cat([table[start].expand(len(ids), 1, -1), embedded], dim=1)
        return (model(inputs_embeds=embedded).logits[:, 1:],)

    def example(item):
        token = size + list(tokens).index(theirs.get_gen_token(item.task))
        context, answer = item.tokens[1 : item.input_end], item.tokens[item.answer_start : -1]
        return examples.parse_example(token, context, [], answer, 0)

    def written(task):
        # Under a token for each task, we give the task's prompt too.
        given = template.prompt(task)[1:] if name == "lamol_t" else []
        ids = torch.tensor([[size + list(tokens).index(theirs.get_gen_token(task)), *given]])
        while (
            ids.shape[1] < args.max_len and (token := theirs.logits_to_tokens(network(ids)[0][:, -1])) != template.end
        ):
            ids = torch.cat([ids, token], dim=1)
        return template.tokenizer.decode(ids[0, 1 + len(given) :].tolist())

    for number, task in enumerate(tasks):
        tokens.setdefault(theirs.get_gen_token(list(task.method.tasks)[-1]), nn.Parameter(torch.zeros(table.shape[1])))
        parameters = {f"lm.model.{name}": x for name, x in model.named_parameters()}
        parameters |= {f"generation_tokens.{at}": x for at, x in enumerate(tokens.values())}
        assert parameters.keys() == task.steps[0].weights.keys()
        assert any(item.replayed for step in task.steps[:4] for item in step.items) == (number > 0)
        for step in (*task.steps[:4], task.steps[-1]):
            for key, parameter in parameters.items():
                parameter.data, parameter.grad = step.weights[key], None
            _, _, *batch = theirs.varlen_collate_fn(list(map(example, step.items)))
            del batch[1]
            wrapped = theirs.WrapModel(network)
            loss = sum(theirs.get_losses(lambda x, f=wrapped: [f(*x)], *batch, lambda x, y: criterion(*x, *y)))
            loss.backward()
            ours = {key: step.gradients.get(key, torch.zeros_like(x)) for key, x in parameters.items()}
            assert_same(step, loss.item(), ours, gradients(parameters))
            own = [key for key in parameters if key.startswith("generation")]
            assert gap({key: ours[key] for key in own}, {key: parameters[key].grad for key in own}) < 1e-3
        for key, parameter in parameters.items():
            parameter.data = task.method.get_parameter(key).data
        for old in task.method.tasks:
            (draft,) = task.method.draw(old, 1, Replay(top_k=1, keep_unended=False), {})
            # Ours also stops at the length of the longest real example.
            assert written(old).startswith(draft.text) and (draft.pair is None or draft.text == written(old))
            texts.append(draft.text)
    assert any(texts)


@pytest.fixture
def their_peft():
    """Their fork, under a name of its own."""
    spec = spec_from_file_location("o_lora_peft", Path(CHECKOUTS, "O-LoRA/src/peft/__init__.py"))
    sys.modules[spec.name] = module = module_from_spec(spec)
    # This method of theirs imports the installed peft, and O-LoRA does not use it.
    unused = SimpleNamespace(AdaptionPromptConfig=None, AdaptionPromptModel=None)
    sys.modules[f"{spec.name}.tuners.adaption_prompt"] = unused
    spec.loader.exec_module(module)
    yield module
    for name in [name for name in sys.modules if name.startswith(spec.name)]:
        del sys.modules[name]


class Numbers:
    """A tokenizer for their collator, whose texts are our tokens' numbers."""

    bos_token, eos_token, padding_side, as_target_tokenizer = "", "", "right", nullcontext

    def __call__(self, texts, **_):
        if isinstance(texts, str):
            return {"input_ids": list(map(int, texts.split()))}
        rows = [torch.tensor(self(text)["input_ids"]) for text in texts]
        ids = nn.utils.rnn.pad_sequence(rows, True, -1, self.padding_side)
        return {"input_ids": ids.clamp(min=0), "attention_mask": (ids >= 0).long()}


def collated(items, model):
    wanted = ["seq2seq_call", "decoder_call"]
    theirs = defined("O-LoRA/src/uie_collator.py", wanted, torch=torch)
    collator = SimpleNamespace(tokenizer=Numbers(), model=model, max_source_length=48, max_target_length=48)
    vars(collator).update(text_only=False, padding=True, pad_to_multiple_of=None, label_pad_token_id=-100)
    vars(collator).update(get_instruction=lambda row: row["source"], _save_samples=lambda *_: None)
    words = [([f" {x}" for x in item.tokens], item.answer_start) for item in items]
    rows = [{"subset": "train", "source": "".join(x[:at]), "Instance": {"label": "".join(x[at:])}} for x, at in words]
    return (theirs.seq2seq_call if model.config.is_encoder_decoder else theirs.decoder_call)(collator, rows, "pt")


def their_backbone(folder, architecture):
    if architecture == "t5":
        model = transformers.T5ForConditionalGeneration.from_pretrained(folder)
        # Their wrapper looks for it, but only generation would call it.
        model._prepare_encoder_decoder_kwargs_for_generation = None
        return model
    module = executed(parsed("O-LoRA/src/model/llama.py").body, __name__=transformers.LlamaForCausalLM.__module__)
    return module.LlamaForCausalLM_with_lossmask.from_pretrained(folder)


def their_loss(model, inputs):
    loss = model(**inputs).loss
    if "loss_mask" not in inputs:
        return loss
    # On Llama, their mean counts one more position for each example than it sums. Ours is the mean that T5 has.
    count = inputs["loss_mask"].sum()
    return loss * count / (count - len(inputs["loss_mask"]))


@pytest.mark.filterwarnings("ignore:Initializing zero-element", "ignore:`past_key_values` is deprecated")
@pytest.mark.parametrize(("architecture", "kind"), [("t5", "SEQ_2_SEQ_LM"), ("llama", "CAUSAL_LM")])
def test_o_lora(tmp_path, their_peft, architecture, kind):
    folder = small_backbone(tmp_path / "backbone", architecture)
    tasks = our_run(
        tmp_path,
        "o_lora",
        backbone=str(folder),
        epochs=2,
        lora_rank=8,
        lora_alpha=32,
        lora_dropout=0,
        lora_norm_weight=0.1,
    )
    names = {"torch": torch, "logger": logging.getLogger(__name__), "is_sagemaker_mp_enabled": bool}
    names |= {"nn": nn, "Dict": dict, "Union": Union, "Any": Any}
    theirs = defined("O-LoRA/src/uie_trainer_lora.py", ["training_step"], **names)
    trainer = SimpleNamespace(compute_loss=their_loss, _prepare_inputs=dict, compute_loss_context_manager=nullcontext)
    trainer.args = SimpleNamespace(n_gpu=1, gradient_accumulation_steps=1, lamda_1=0.5, lamda_2=0.1)
    trainer.do_grad_scaling = trainer.use_apex = trainer.deepspeed = False
    loops = (x for x in ast.walk(parsed("O-LoRA/src/run_uie_lora.py")) if isinstance(x, ast.For))
    freezing = [x for x in loops if "loranew_" in ast.unparse(x)]
    layers = [target.name for target in projections(tasks[0].method.lm.model)]
    for number, task in enumerate(tasks):
        backbone = their_backbone(folder, architecture)
        if number:
            model = their_peft.PeftModel.from_pretrained(backbone, str(tmp_path / "adapter"))
        else:
            config = their_peft.LoraConfig(task_type=kind, r=8, lora_alpha=32, lora_dropout=0)
            model = their_peft.get_peft_model(backbone, config)
        trainer.model = executed(freezing, model=model).model
        parameters = {
            f"loras.sets.{number}.{at}.{factor.lower()}": backbone.get_parameter(f"{x}.loranew_{factor}.default.weight")
            for at, x in enumerate(layers)
            for factor in "AB"
        }
        assert set(parameters.values()) == {x for x in model.parameters() if x.requires_grad}
        for name, parameter in parameters.items():
            # Both draw A from the same range, and start B at zero.
            assert task.steps[0].weights[name].abs().max() == pytest.approx(parameter.abs().max().item(), rel=0.05)
        for step in task.steps:
            for name, parameter in parameters.items():
                parameter.data, parameter.grad = step.weights[name], None
            loss = theirs.training_step(trainer, model, collated(step.items, backbone))
            assert_same(step, loss.item(), step.gradients, gradients(parameters))
        for name, parameter in parameters.items():
            parameter.data = task.method.get_parameter(name).data
        model.save_pretrained(str(tmp_path / "adapter"))
