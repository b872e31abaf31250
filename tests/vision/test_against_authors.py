"""Methods beside their authors' own code, on the same weights and batches. See docs/explanation/verification.md."""

import ast
import os
import sys
from argparse import Namespace
from collections import OrderedDict
from importlib import import_module
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest
import torch
from mlp_runs import LR, SETTINGS, mlp_run
from torch.nn import functional as F

from cl_core.config.vision import Network
from cl_core.vision.methods.l2p import L2p

CHECKOUTS = os.environ.get("AUTHORS_CODE")
pytestmark = pytest.mark.skipif(not CHECKOUTS, reason="AUTHORS_CODE names no folder with the authors' repositories")
IN_MAMMOTH = {"er": "er.Er", "der": "der.Der", "der_pp": "derpp.Derpp", "a_gem": "agem.AGem", "si": "si.SI"}
IN_MAMMOTH |= {"online_ewc": "ewc_on.EwcOn", "finetune": "sgd.Sgd"}
THEIR_NAMES = {"der_alpha": "alpha", "der_beta": "beta", "si_weight": "c", "si_damping": "xi"}
THEIR_NAMES |= {"ewc_lambda": "e_lambda", "ewc_gamma": "gamma"}


@pytest.fixture
def checkout(monkeypatch):
    """Imports single modules of a repository, without what its packages import for other methods."""
    packages = ("models", "datasets", "utils", "backbone", "quadprog")

    def enter(name, bare):
        for module in [x for x in sys.modules if x.partition(".")[0] in packages]:
            monkeypatch.delitem(sys.modules, module)
        monkeypatch.syspath_prepend(Path(CHECKOUTS, name))
        for package in bare:
            monkeypatch.setitem(sys.modules, package, module := ModuleType(package))
            vars(module).update(__path__=[str(Path(CHECKOUTS, name, package))], NAMES={}, get_all_models=list)

    return enter


@pytest.mark.parametrize("method", IN_MAMMOTH)
def test_mammoth_takes_the_same_steps(tmp_path, checkout, method):
    run = mlp_run(tmp_path, method)
    checkout("mammoth", ["models", "datasets", "quadprog"])
    network = import_module("backbone.MNISTMLP").MNISTMLP(784, 10)
    for theirs, ours in zip(network.parameters(), run.start, strict=True):
        theirs.data.copy_(ours)
    own = {THEIR_NAMES[name]: value for name, value in SETTINGS[method].items()}
    settings = Namespace(lr=LR, batch_size=10, buffer_size=150, minibatch_size=150, **own)
    module, name = IN_MAMMOTH[method].split(".")
    model, losses = getattr(import_module(f"models.{module}"), name)(network, F.cross_entropy, settings, None), []
    for number, batches in enumerate(run.tasks):
        losses += [model.observe(x, y, x) for x, y in batches]
        images, labels = map(torch.cat, zip(*batches, strict=True))
        data = SimpleNamespace(N_TASKS=5, train_loader=[(x, y, x) for x, y in batches])
        data.not_aug_dataloader = lambda size, whole=(images, labels, images): [whole]
        getattr(model, "end_task", bool)(data)
        run.assert_equals(number, network.parameters())
    assert run.losses == pytest.approx(losses, rel=1e-4)


def test_gpms_authors_find_the_same_bases_and_take_the_same_steps(tmp_path, monkeypatch):
    """Their network has no biases. Ours keeps those of the first task, so theirs is given them."""
    run = mlp_run(tmp_path, "gpm", {"permutations": 3}, gpm_threshold=0.9, head="linear")
    definitions = ast.parse(Path(CHECKOUTS, "GPM/main_pmnist.py").read_text())
    definitions.body = [x for x in definitions.body if isinstance(x, ast.FunctionDef | ast.ClassDef)]
    exec(
        compile(definitions, "GPM", "exec"),
        theirs := {"np": np, "torch": torch, "nn": torch.nn, "F": F, "OrderedDict": OrderedDict},
    )
    monkeypatch.setattr(np.random, "shuffle", lambda order: None)
    network, bases, names = theirs["MLPNet"](), [], ("encoder.1", "encoder.3", "head.blocks.0")
    for layer, name in zip(network.children(), names, strict=True):
        layer.weight.data.copy_(run.stored[0][f"{name}.weight"])
        layer.register_forward_hook(lambda layer, given, made, bias=run.stored[0][f"{name}.bias"]: made + bias)
    for number, batches in enumerate(run.tasks):
        images, labels = map(torch.cat, zip(*batches, strict=True))
        if number:
            optimiser, onto = torch.optim.SGD(network.parameters(), LR), [torch.tensor(x @ x.T) for x in bases]
            settings = Namespace(batch_size_train=10)
            theirs["train_projected"](settings, network, "cpu", images, labels, optimiser, F.cross_entropy, onto)
        bases = theirs["update_GPM"](
            network, theirs["get_representation_matrix"](network, "cpu", images), [0.9] * 3, bases
        )
        for at, (layer, name) in enumerate(zip(network.children(), names, strict=True)):
            torch.testing.assert_close(run.stored[number][f"{name}.weight"], layer.weight.data, rtol=1e-3, atol=1e-4)
            assert run.stored[number][f"basis{at}"].shape == bases[at].shape


def test_l2ps_authors_have_the_same_loss_and_gradients(checkout):
    jax = pytest.importorskip("jax")
    checkout("l2p", ["models"])
    torch.manual_seed(0)
    network = Network(encoder="timm:test_vit", image_size=160, head="linear")
    ours = L2p(network, None, l2p_pool=6, l2p_length=3, l2p_chosen=2, l2p_pull=1).train()
    ours.add_task(4)
    pool, images, labels = ours.encoder, torch.randn(5, 3, 160, 160), torch.tensor([0, 1, 2, 3, 0])
    vit = pool.frozen
    for parameter in (pool.keys, pool.prompts, *(x for x in vit.parameters() if x.ndim == 1)):
        parameter.data += 0.3 * torch.randn_like(parameter)
    for block in vit.blocks:
        # As flax has it.
        block.mlp.act = torch.nn.GELU("tanh")
    (loss := ours.loss(SimpleNamespace(bf16=False), images, labels)["loss"]).backward()

    def dense(layer):
        return {"kernel": layer.weight.T, "bias": layer.bias}

    def norm(layer):
        return {"scale": layer.weight, "bias": layer.bias}

    size, heads = vit.embed_dim, vit.blocks[0].attn.num_heads
    layers = {"posembed_input": {"pos_embedding": vit.pos_embed}, "encoder_norm": norm(vit.norm)}
    for number, block in enumerate(vit.blocks):
        thirds = zip(
            ("query", "key", "value"), block.attn.qkv.weight.chunk(3), block.attn.qkv.bias.chunk(3), strict=True
        )
        attention = {name: {"kernel": w.T.reshape(size, heads, -1), "bias": b.view(heads, -1)} for name, w, b in thirds}
        attention["out"] = {"kernel": block.attn.proj.weight.T.reshape(heads, -1, size), "bias": block.attn.proj.bias}
        layers[f"encoderblock_{number}"] = {
            "LayerNorm_0": norm(block.norm1),
            "MultiHeadDotProductAttention_0": attention,
            "LayerNorm_1": norm(block.norm2),
            "MlpBlock_0": {"Dense_0": dense(block.mlp.fc1), "Dense_1": dense(block.mlp.fc2)},
        }
    weights = {"Transformer": layers, "cls": vit.cls_token, "head": dense(ours.head.blocks[0])}
    weights["embedding"] = {
        "kernel": vit.patch_embed.proj.weight.permute(2, 3, 1, 0),
        "bias": vit.patch_embed.proj.bias,
    }
    weights["prompt_pool"] = {"prompt": pool.prompts[None], "key": pool.keys}
    weights = jax.tree.map(lambda x: x.detach().numpy(), weights)
    options = import_module("ml_collections").ConfigDict
    shape = {"mlp_dim": vit.blocks[0].mlp.fc1.out_features, "num_heads": heads, "num_layers": len(vit.blocks)}
    shared = {"num_classes": 4, "patches": options({"size": (16, 16)}), "hidden_size": size}
    shared["transformer"] = options(shape | {"dropout_rate": 0.0, "attention_dropout_rate": 0.0})
    prompts = {"length": 3, "pool_size": 6, "top_k": 2, "embedding_key": "cls", "batchwise_prompt": True}
    prompts |= {"prompt_key": True, "initializer": "uniform", "prompt_key_init": "uniform"}
    prompts = {"prompt_pool": options(prompts), "e_prompt_layer_idx": [0], "use_prefix_tune_for_e_prompt": False}
    model, pixels = import_module("models.vit").VisionTransformer, images.permute(0, 2, 3, 1).numpy()
    query = model(**shared).apply({"params": weights}, pixels)["pre_logits"]

    def their_loss(weights):
        made = model(**shared, classifier="prompt", prompt_params=prompts).apply(
            {"params": weights}, pixels, cls_features=query
        )
        return -jax.nn.log_softmax(made["logits"])[np.arange(5), labels.numpy()].mean() - made["reduce_sim"]

    expected, gradients = jax.value_and_grad(their_loss)(weights)
    assert loss.item() == pytest.approx(float(expected), rel=1e-5)
    theirs = gradients["prompt_pool"]["prompt"][0], gradients["prompt_pool"]["key"], gradients["head"]["kernel"].T
    for own, other in zip((pool.prompts, pool.keys, ours.head.blocks[0].weight), theirs, strict=True):
        torch.testing.assert_close(own.grad, torch.tensor(np.array(other)), rtol=1e-3, atol=1e-6)
