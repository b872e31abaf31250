"""The methods that hook into the update, each beside its formulas written out plainly."""

from types import SimpleNamespace

import pytest
import torch
from mlp_runs import LR, SETTINGS, mlp_run
from safetensors.torch import load_file
from support import CLASSES, build, compute, steps_of, vision_config
from torch import nn
from torch.nn import functional as F

from cl_core import api
from cl_core.config.vision import Network
from cl_core.vision.encoders.networks import build_encoder
from cl_core.vision.encoders.tuning import blocks_of, prompted_states, token_size
from cl_core.vision.methods.gpm import columns
from cl_core.vision.methods.l2p import L2p
from cl_core.vision.parts.layers import squared_gradients

VIT = Network(encoder="timm:test_vit", image_size=160, head="linear")


def plainly(method, run):
    """Yields the parameters after each task, and last all losses."""
    shapes, own = [x.shape for x in run.start], SETTINGS[method]
    theta = torch.cat([x.flatten() for x in run.start]).requires_grad_()

    def parts():
        return [x.view(shape) for x, shape in zip(theta.split([x.numel() for x in shapes]), shapes, strict=True)]

    def net(x):
        w = parts()
        return F.linear(F.linear(F.linear(x.flatten(1), *w[:2]).relu(), *w[2:4]).relu(), *w[4:])

    held, importance, losses = [], 0, []
    for batches in run.tasks:
        anchor, path = theta.detach().clone(), 0
        for x, y in batches:
            old = [torch.cat(column) for column in zip(*held, strict=True)]
            joins = method == "er" and old
            logits = net(torch.cat([x, old[0]]) if joins else x)
            loss = F.cross_entropy(logits, torch.cat([y, old[1]]) if joins else y)
            loss += own.get("si_weight", own.get("ewc_lambda", 0)) * (importance * (theta - anchor) ** 2).sum()
            if "der" in method and old:
                loss += own["der_alpha"] * ((net(old[0]) - old[2]) ** 2).mean()
                loss += own.get("der_beta", 0) * F.cross_entropy(net(old[0]), old[1])
            [g] = torch.autograd.grad(loss, theta)
            if method == "a_gem" and old:
                [r] = torch.autograd.grad(F.cross_entropy(net(old[0]), old[1]), theta)
                g = g - min(g @ r, 0) / (r @ r) * r
            g = g.clamp(-1, 1) if method == "si" else g
            theta.data -= LR * g
            path, held = path + LR * g**2, held + [(x, y, logits[: len(x)].detach())] * (method != "a_gem")
            losses.append(loss.item())
        held += batches * (method == "a_gem")
        if method == "si":
            importance = importance + path / ((theta.detach() - anchor) ** 2 + own["si_damping"])
        if method == "online_ewc":
            logs = [net(x[at, None]).log_softmax(1)[0, y[at]] for x, y in batches for at in range(len(x))]
            fisher = sum(x.exp().item() * torch.autograd.grad(x, theta)[0] ** 2 for x in logs) / len(logs)
            importance = own["ewc_gamma"] * importance + fisher
        yield parts()
    yield losses


@pytest.mark.parametrize("method", SETTINGS)
def test_three_tasks_give_the_weights_and_losses_of_the_formulas(tmp_path, method):
    run = mlp_run(tmp_path, method)
    expected = plainly(method, run)
    for task in range(3):
        run.assert_equals(task, next(expected))
    assert run.losses == pytest.approx(next(expected), rel=1e-4)


@pytest.mark.parametrize("layer", [nn.Flatten(), nn.Sequential(nn.Conv2d(2, 2, 1), nn.Flatten())])
def test_squared_gradients_are_those_of_single_images(layer):
    network = nn.Sequential(layer, nn.Linear(8, 5), nn.ReLU(), nn.Linear(5, 3, bias=False))
    images, labels = torch.randn(6, 2, 2, 2), torch.arange(6) % 3

    def errors(x, y):
        return F.cross_entropy(network(x), y, reduction="none")

    each = (torch.autograd.grad(errors(images, labels)[at], list(network.parameters())) for at in range(6))
    expected = sum(torch.cat([x.flatten() for x in own]) ** 2 for own in each)
    torch.testing.assert_close(squared_gradients(network, errors, images, labels), expected)


def test_gpm_holds_its_share_of_each_tasks_inputs_and_never_moves_a_layer_along_them(tmp_path):
    run = mlp_run(tmp_path, "gpm", {"permutations": 3}, gpm_threshold=0.8, head="linear")
    for task in (1, 2):
        before, after = run.stored[task - 1 : task + 1]
        for number, layer in enumerate(("encoder.1", "encoder.3", "head.blocks.0")):
            change = after[f"{layer}.weight"] - before[f"{layer}.weight"]
            assert (change @ before[f"basis{number}"]).norm() < 1e-4 * change.norm()
            assert torch.equal(after[f"{layer}.bias"], before[f"{layer}.bias"])
        inputs, basis = torch.cat([x.flatten(1) for x, _ in run.tasks[task]]), after["basis0"]
        shares = [(inputs @ x).square().sum() / inputs.square().sum() for x in (basis[:, :-1], basis)]
        assert shares[0] < 0.8 <= shares[1]
        torch.testing.assert_close(basis.T @ basis, torch.eye(basis.shape[1]), atol=1e-4, rtol=0)


def test_a_convolution_multiplies_its_columns():
    layer, images = nn.Conv2d(2, 3, 3, stride=2, padding=1, bias=False), torch.randn(2, 2, 5, 5)
    torch.testing.assert_close(
        layer.weight.flatten(1) @ columns(layer, images), layer(images).transpose(0, 1).flatten(1)
    )


def test_l2ps_loss_is_that_of_the_batchs_most_wanted_prompts():
    torch.manual_seed(0)
    method = L2p(VIT, None, l2p_pool=5, l2p_length=2, l2p_chosen=2, l2p_pull=0.5)
    method.add_task(2)
    method.add_task(2)
    pool, images, labels = method.encoder.train(), torch.randn(3, 3, 160, 160), torch.tensor([2, 3, 2])
    nn.init.normal_(pool.keys)
    vit = pool.frozen
    cosines = F.cosine_similarity(vit(images)[:, None], pool.keys[None], dim=2)
    votes = [sum(at in row for row in cosines.argsort(descending=True)[:, :2]) for at in range(5)]
    chosen = sorted(range(5), key=lambda at: -votes[at])[:2]
    tokens = torch.cat(
        [pool.prompts[chosen].flatten(0, 1).expand(3, -1, -1), vit._pos_embed(vit.patch_embed(images))], 1
    )
    logits = method.head(vit.norm(vit.blocks(tokens))[:, :4].mean(1))
    expected = F.cross_entropy(logits[:, 2:], labels - 2) - 0.5 * cosines[:, chosen].sum() / 3
    torch.testing.assert_close(method.loss(SimpleNamespace(bf16=False), images, labels)["loss"], expected)
    torch.testing.assert_close(pool.eval()(images), torch.cat([pool(x[None]) for x in images]))


@pytest.mark.parametrize("kind", ["vit", "dinov2", "clip_vision_model"])
def test_without_prompts_a_transformers_own_output_comes_back(kind):
    shape = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "image_size": 8, "patch_size": 4}
    encoder = build_encoder(Network(encoder="hf:x", published={"architecture": shape | {"model_type": kind}})).eval()
    images = torch.randn(2, 3, 8, 8)
    torch.testing.assert_close(prompted_states(encoder, images, torch.zeros(2, 0, 16))[:, 0], encoder(images))
    assert not torch.allclose(
        prompted_states(encoder, images, torch.randn(2, 1, token_size(encoder)))[:, 1], encoder(images)
    )


@pytest.mark.parametrize("name", ["resnet18", "timm:test_convnext", "torchvision:swin_t"])
def test_other_encoders_are_no_plain_transformers(name):
    assert blocks_of(build_encoder(Network(encoder=name))) is None


@pytest.mark.slow
def test_prompts_and_lora_train_beside_frozen_weights_that_are_stored_once(tmp_path):
    settings = {"encoder": VIT.encoder, "image_size": 160, "epochs": 1, "first_epochs": 1, "train_per_class": 4}
    config = vision_config(tmp_path, ["l2p", "lora"], settings=settings, orders={"o": [CLASSES[:2], CLASSES[2:4]]})
    config["methods"]["lora"] = {"base": "finetune", "peft_rank": 2}
    build(config)
    agenda = compute(config)
    for step in (x for x in steps_of(agenda.plan, "train_encoder") if x.parents.encoder):
        before, after = (
            load_file(agenda.store.file(x, "weights.safetensors")) for x in (step.parents.encoder, step.id)
        )
        trained = [name for name in after if name.startswith("encoder")]
        assert trained and all(name in ("encoder.prompts", "encoder.keys") or "lora_" in name for name in trained)
        assert any(not torch.equal(before[name], after[name]) for name in trained)
    for method in ("l2p", "lora"):
        predictor = api.load_predictor(tmp_path / f"out/runs/s/o/{method}/seed0")
        assert set(predictor.predict(sorted(tmp_path.glob("images/test/ant/*")))) <= set(CLASSES[:4])
