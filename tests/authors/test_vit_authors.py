"""The ViT baselines beside their authors' own code: each step's loss and gradient through two tasks, and the scores."""

import os
import sys
from collections import defaultdict
from functools import partialmethod
from importlib import import_module
from pathlib import Path
from types import ModuleType, SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
import timm
import torch
from torch import nn
from torch.nn import functional as F
from torch.optim.optimizer import register_optimizer_step_pre_hook
from vit_runs import CLASSES, LR, SIDE, WIDTH, built, learn, scores, sizes_of, task_batches

from cl_core.train.lora.adapters import Lora
from cl_core.vision.methods.coda_prompt import CodaPrompt
from cl_core.vision.methods.dual_prompt import DualPrompt
from cl_core.vision.methods.ease import Ease
from cl_core.vision.methods.inflora import InfLora
from cl_core.vision.methods.sd_lora import SdLora

CHECKOUTS = os.environ.get("AUTHORS_CODE")
pytestmark = [
    pytest.mark.skipif(not CHECKOUTS, reason="AUTHORS_CODE names no folder with the authors' repositories"),
    pytest.mark.filterwarnings("ignore"),
]
SHAPE = {"img_size": SIDE, "embed_dim": WIDTH, "depth": 6, "num_heads": 2, "mlp_ratio": 3}
UNSEEN = task_batches(5)[0][0]


@pytest.fixture
def enter(monkeypatch):
    """Imports single modules of a repository, on a CPU, and without what it needs only for other methods."""
    before = set(sys.modules)
    monkeypatch.setattr(torch.Tensor, "cuda", lambda self: self if isinstance(self, nn.Parameter) else self.clone())
    monkeypatch.setattr(nn.Module, "cuda", lambda self: self)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)

    def enter(name, packages=(), missing=()):
        monkeypatch.syspath_prepend(Path(CHECKOUTS, name))
        for package in packages:
            monkeypatch.setitem(sys.modules, package, module := ModuleType(package))
            module.__path__ = [str(Path(CHECKOUTS, name, package))]
        for module in missing:
            monkeypatch.setitem(sys.modules, module, MagicMock())
        # Their copies of timm's ViT would take the places of timm's own.
        monkeypatch.setitem(sys.modules, "timm.models.registry", SimpleNamespace(register_model=lambda x: x))

    yield enter
    for name in [x for x in sys.modules.keys() - before if CHECKOUTS in str(getattr(sys.modules[x], "__file__", ""))]:
        del sys.modules[name]


@pytest.fixture
def same_steps(monkeypatch):
    def check(ours, train):
        losses, gradients, backward = [], [], torch.Tensor.backward

        def note(optimiser, *_):
            gradients.append(sizes_of(x for group in optimiser.param_groups for x in group["params"]))

        with monkeypatch.context() as patch, register_optimizer_step_pre_hook(note):
            patch.setattr(torch.Tensor, "backward", lambda loss: (losses.append(loss.item()), backward(loss)))
            train()
        assert losses == pytest.approx([loss for loss, _ in ours], rel=1e-4)
        for (_, own), theirs in zip(ours, gradients, strict=True):
            own, theirs = nn.utils.rnn.pad_sequence([own, theirs], batch_first=True)
            assert (own - theirs).norm() < 1e-3 * theirs.norm()

    return check


def give(theirs, ours, rows=slice(None)):
    theirs.data[rows] = ours.detach().reshape(theirs[rows].shape)


def give_head(layer, ours, task):
    for name, own in ours.head.blocks[task].named_parameters():
        give(getattr(layer, name), own, slice(task * CLASSES, (task + 1) * CLASSES))


def numbered(batches):
    return [(None, *batch) for batch in batches]


def bare(kind, **attributes):
    made = kind.__new__(kind)
    if isinstance(made, nn.Module):
        nn.Module.__init__(made)
    for name, value in attributes.items():
        setattr(made, name, value)
    return made


def test_coda_prompt(enter, same_steps):
    enter("CODA-Prompt", ["models", "learners", "utils"])
    ours, zoo = built(CodaPrompt, coda_blocks=5, coda_components=3, coda_length=2), import_module("models.zoo")
    (vit := zoo.VisionTransformer(**SHAPE)).load_state_dict(ours.encoder.frozen.state_dict())
    pool = zoo.CodaPrompt(WIDTH, 2, [6, 4, 0], WIDTH)
    model = bare(zoo.ViTZoo, feat=vit, prompt=pool, last=nn.Linear(WIDTH, 2 * CLASSES), task_id=None)
    kind = import_module("learners.prompt").CODAPrompt
    theirs = bare(kind, model=model, dw_k=torch.ones(1), criterion_fn=nn.CrossEntropyLoss(reduction="none"))
    for task in range(2):
        ours.add_task(CLASSES)
        give_head(model.last, ours, task)
        for letter, own in zip("pka", (ours.encoder.prompts, ours.encoder.keys, ours.encoder.masks), strict=True):
            for block in range(5):
                give(getattr(pool, f"e_{letter}_{block}"), own[task][block], slice(3 * task, 3 * task + 3))
        pool.task_count, theirs.last_valid_out_dim, theirs.valid_out_dim = task, task * CLASSES, (task + 1) * CLASSES
        theirs.optimizer = torch.optim.SGD([*pool.parameters(), *model.last.parameters()], LR, momentum=0.9)
        batches = task_batches(task)
        same_steps(learn(ours, batches), lambda batches=batches: [theirs.update_model(*x) for x in batches])
    torch.testing.assert_close(scores(ours, UNSEEN), model(UNSEEN), rtol=1e-3, atol=1e-4)


def test_dual_prompt(enter, same_steps):
    """With one image in a batch. In a larger one, the PyTorch port's reshape hands some images two prefixes of keys,
    and others two of values."""
    enter("dualprompt-pytorch")
    lengths = {"general_blocks": 2, "general_length": 3, "expert_blocks": 3, "expert_length": 2}
    ours, kind = built(DualPrompt, key_pull=1, **lengths), import_module("vision_transformer").VisionTransformer
    options = {"prompt_length": 2, "embedding_key": "cls", "prompt_pool": True, "prompt_key": True, "pool_size": 2}
    options |= {"top_k": 1, "batchwise_prompt": True, "use_prompt_mask": True, "g_prompt_length": 3}
    options |= {"g_prompt_layer_idx": [0, 1], "e_prompt_layer_idx": [2, 3, 4]}
    options |= {name: True for x in "ge" for name in (f"use_{x}_prompt", f"use_prefix_tune_for_{x}_prompt")}
    plain, model = kind(**SHAPE), kind(**SHAPE, num_classes=2 * CLASSES, **options)
    for network in (plain, model):
        assert not network.load_state_dict(ours.encoder.frozen.state_dict(), strict=False).unexpected_keys
    trained = [model.g_prompt, *model.e_prompt.parameters(), *model.head.parameters()]
    give(model.g_prompt, ours.encoder.general)
    settings = SimpleNamespace(distributed=False, epochs=1, print_freq=99, train_mask=True, nb_classes=2 * CLASSES)
    vars(settings).update(pull_constraint=True, pull_constraint_coeff=1)
    masks, train = [[0, 1, 2], [3, 4, 5]], import_module("engine").train_one_epoch
    for task in range(2):
        ours.add_task(CLASSES)
        give_head(model.head, ours, task)
        experts = model.e_prompt.prompt
        give(experts, experts[:, :, 0] if task else ours.encoder.experts[0], (slice(None), slice(None), task))
        give(model.e_prompt.prompt_key, ours.encoder.keys[task], task)
        batches, optimiser = task_batches(task, size=1, count=6), torch.optim.SGD(trained, LR, momentum=0.9)
        given = model, plain, F.cross_entropy, batches, optimiser, "cpu", 0, 1e9, True, task, masks, settings
        same_steps(learn(ours, batches), lambda given=given: train(*given))
    expected = [model(x, cls_features=plain(x)["pre_logits"])["logits"] for x in UNSEEN.split(1)]
    torch.testing.assert_close(scores(ours, UNSEEN), torch.cat(expected), rtol=1e-3, atol=1e-4)


def test_inflora(enter, same_steps, monkeypatch):
    enter("InfLoRA", ["models", "methods", "utils"], ["ipdb"])
    ours = built(InfLora, inflora_rank=4, inflora_threshold=0.8, inflora_rise=0.1)
    networks, methods = import_module("models.sinet_inflora"), import_module("methods.inflora")
    # An older NumPy gave arrays for a tensor.
    monkeypatch.setattr(np.linalg, "svd", lambda x, svd=np.linalg.svd, **named: svd(np.asarray(x), **named))
    vit = networks.ViT_lora_co(**SHAPE, n_tasks=2, rank=4, num_classes=0)
    assert not vit.load_state_dict(ours.encoder.state_dict(), strict=False).unexpected_keys
    monkeypatch.setattr(networks, "_create_vision_transformer", lambda *given, **named: vit)
    settings = defaultdict(int, net_type="sip", total_sessions=2, embd_dim=WIDTH, init_cls=CLASSES, device=["cpu"])
    settings |= {"optim": "sgd", "init_epoch": 1, "epochs": 1, "init_lr": LR, "lrate": LR, "lamb": 0.8, "lame": 1}
    theirs = methods.InfLoRA(settings)
    for task in range(2):
        ours.add_task(CLASSES)
        theirs._cur_task, theirs._known_classes = task, task * CLASSES
        theirs._network.update_fc(0)
        theirs._network.classifier_pool[task].load_state_dict(ours.head.blocks[task].state_dict())
        batches = task_batches(task)
        same_steps(learn(ours, batches), lambda batches=batches: theirs._train(numbered(batches), None))
        assert [ours.get_buffer(f"basis{x}").shape for x in range(6)] == [x.shape for x in theirs.feature_list]
    ours.prepare_for_use()
    torch.testing.assert_close(scores(ours, UNSEEN), theirs._network.interface(UNSEEN), rtol=1e-3, atol=1e-4)


def test_sd_lora(enter, same_steps, monkeypatch, tmp_path):
    enter("SD-Lora-CL", ["models", "backbone", "utils"], ["einops", "backbone.base_vit"])
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    ours = built(SdLora, sd_rank=4, sd_magnitude=0.8)
    weights = {name: x.clone() for name, x in ours.encoder.adapted.state_dict().items()}
    network = bare(import_module("utils.inc_net").IncrementalNet, gradcam=False, model_type="vit")
    theirs = bare(
        import_module("models.sdlora").Learner, _network=network, _device="cpu", _compute_accuracy=lambda *x: 0
    )
    theirs.args, network.fc = {"init_epoch": 1, "epochs": 1}, import_module("backbone.linears").SimpleLinear(WIDTH, 6)
    for task in range(2):
        ours.add_task(CLASSES)
        (vit := timm.create_model("test_vit", img_size=SIDE, num_classes=0)).load_state_dict(weights)
        kind = import_module("backbone.lora").LoRA_ViT_timm
        network.backbone = kind(vit, 4, filepath=f"{tmp_path}/", cur_task_index=task)
        factors = [Lora(ours.encoder.adapted).factors(f"{role}{task}").values() for role in ("query", "value")]
        for layer, (down, _) in zip(network.backbone.w_As, sum(zip(*factors, strict=True), ()), strict=True):
            give(layer.weight, down)
        give_head(network.fc, ours, task)
        # Their head has no rows yet for the second task.
        network.fc.bias.data[(task + 1) * CLASSES :] = -1e4
        theirs._cur_task, theirs._known_classes, batches = task, task * CLASSES, task_batches(task)
        given = numbered(batches), None, torch.optim.SGD(network.parameters(), LR, momentum=0.9), MagicMock()
        train = theirs._update_representation if task else theirs._init_train
        same_steps(learn(ours, batches), lambda train=train, given=given: train(*given))
        network.backbone.save_lora_parameters(f"{tmp_path}/", task)
    ours.prepare_for_use()
    torch.testing.assert_close(scores(ours, UNSEEN), network(UNSEEN)["logits"], rtol=1e-3, atol=1e-4)


def test_ease(enter, same_steps, monkeypatch):
    """Three tasks, since the third is the first to estimate a prototype in two subspaces."""
    enter("LAMDA-PILOT", ["models", "backbone", "utils"], ["easydict", "backbone.prompt"])
    monkeypatch.setitem(sys.modules, "timm.models.layers.weight_init", timm.layers)
    monkeypatch.setattr(F, "dropout", lambda states, *given, **named: states)
    ours, networks = built(Ease, head="cosine", ease_width=8), import_module("utils.inc_net")
    tuning = SimpleNamespace(ffn_adapt=True, ffn_option="parallel", ffn_adapter_layernorm_option="none", ffn_num=8)
    vars(tuning).update(
        ffn_adapter_init_option="lora", ffn_adapter_scalar="0.1", d_model=WIDTH, vpt_on=False, _device="cpu"
    )
    vit = import_module("backbone.vit_ease").VisionTransformer(**SHAPE, num_classes=0, tuning_config=tuning)
    weights = {
        x.replace("mlp.mlp.", "").replace("mlp.norm", "norm2"): y for x, y in ours.encoder.body.state_dict().items()
    }
    for name in [x for x in weights if "qkv" in x]:
        weights |= {name.replace("qkv", f"{x}_proj"): y for x, y in zip("qkv", weights.pop(name).chunk(3), strict=True)}
    assert not vit.load_state_dict(weights, strict=False).unexpected_keys
    vit.requires_grad_(False).cur_adapter.requires_grad_(True)
    vit.out_dim = WIDTH
    head = networks.EaseCosineLinear
    monkeypatch.setattr(head, "forward_reweight", partialmethod(head.forward_reweight, out_dim=WIDTH))
    monkeypatch.setattr(networks, "get_backbone", lambda *given: vit)
    settings = defaultdict(int, device=["cpu"], backbone_type="vit", init_cls=CLASSES, increment=CLASSES, alpha=0.1)
    settings |= {"recalc_sim": True, "use_reweight": True, "optimizer": "sgd", "scheduler": "constant"}
    theirs = import_module("models.ease").Learner(settings | {"init_epochs": 1, "init_lr": LR})
    for task in range(3):
        ours.add_task(CLASSES)
        theirs._cur_task, theirs._total_classes, batches = task, (task + 1) * CLASSES, task_batches(task)
        theirs._network.update_fc(theirs._total_classes)
        give(theirs._network.proxy_fc.weight, ours.head.blocks[task].weight)
        for adapter, own in zip(vit.cur_adapter, ours.encoder.adapters, strict=True):
            give(adapter.down_proj.weight, own[task][0].weight)
        same_steps(learn(ours, batches), lambda batches=batches: theirs._train(numbered(batches), None))
        theirs.train_dataset_for_protonet = SimpleNamespace(labels=batches[0][1].numpy())
        theirs.replace_fc(numbered(batches))
        torch.testing.assert_close(ours.prototypes.flatten(1), theirs._network.fc.weight, rtol=1e-3, atol=1e-4)
        expected = theirs._network(UNSEEN, test=True)["logits"]
        torch.testing.assert_close(scores(ours, UNSEEN), expected, rtol=1e-3, atol=1e-4)
        theirs.after_task()
