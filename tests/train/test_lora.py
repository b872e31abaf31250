"""The one LoRA, against matrices worked out by hand and against peft's own files."""

import copy

import pytest
import timm
import torch
import transformers
from support import build, compute, plan_of, small_backbone, text_config, vision_config

from cl_core import api
from cl_core.errors import UserError
from cl_core.train.lora.adapters import Lora
from cl_core.train.lora.layers import matrix_of

TOKENS = torch.tensor([[5, 9, 300, 7]])


def model_of(name, folder):
    """With a function that gives its output."""
    if name == "vit":
        images = torch.randn(2, 3, 160, 160, generator=torch.Generator().manual_seed(0))
        return timm.create_model("test_vit", num_classes=0).eval(), lambda model: model(images)
    model = transformers.AutoModelForCausalLM.from_pretrained(small_backbone(folder, name))
    return model.eval(), lambda model: model(TOKENS).logits


def take_a_step(model, output):
    optimiser = torch.optim.AdamW([x for x in model.parameters() if x.requires_grad], lr=0.01)
    output(model).sin().sum().backward()
    optimiser.step()


@pytest.mark.parametrize("name", ["gpt2", "llama", "vit"])
def test_query_value_moves_no_key_and_the_deltas_are_all_that_the_adapters_do(tmp_path, name):
    model, output = model_of(name, tmp_path)
    plain, lora = copy.deepcopy(model), Lora(model)
    for adapter in ("first", "second"):
        lora.add(adapter, rank=2, scale=3, layers="query_value")
        trained = {path for path, x in model.named_parameters() if x.requires_grad}
        assert trained and all(f".{adapter}." in path for path in trained)
        take_a_step(model, output)
        for path, delta in lora.delta(adapter).items():
            moved = [bool(part.any()) for part in delta.chunk(3)]
            assert path.endswith(("q_proj", "v_proj")) if name == "llama" else moved == [True, False, True]
            matrix_of(plain.get_submodule(path)).data += delta
    torch.testing.assert_close(output(model), output(plain), atol=1e-4, rtol=1e-4)

    lora.fold("first")
    assert not any(delta.any() for delta in lora.delta("first").values())
    torch.testing.assert_close(output(model), output(plain), atol=1e-4, rtol=1e-4)
    lora.reset("second")
    assert not torch.allclose(output(model), output(plain), atol=1e-3)


def test_a_list_names_the_layers(tmp_path):
    lora = Lora(model_of("gpt2", tmp_path)[0])
    lora.add(rank=1, layers=["c_fc", "1.attn.c_proj"])
    assert set(lora.factors()) == {f"transformer.h.{x}" for x in ("0.mlp.c_fc", "1.mlp.c_fc", "1.attn.c_proj")}


def test_a_layer_that_the_model_lacks_stops_planning(tmp_path):
    settings = {"peft_rank": 2, "peft_layers": ["c_fcc"]}
    backbone = str(small_backbone(tmp_path / "model", "gpt2"))
    with pytest.raises(UserError, match=r"`peft_layers`.*'c_fcc'.*c_fc"):
        plan_of(text_config(tmp_path, settings=settings | {"backbone": backbone}))
    with pytest.raises(UserError, match=r"`peft_layers`.*'c_fcc'"):
        plan_of(vision_config(tmp_path, settings=settings | {"encoder": "timm:test_vit", "image_size": 160}))


def test_peft_loads_an_export_of_projections(tmp_path):
    import peft

    backbone = small_backbone(tmp_path / "model", "gpt2")
    build(text_config(tmp_path, settings={"backbone": str(backbone), "peft_rank": 2, "peft_layers": "query_value"}))
    predictor = api.load_predictor(tmp_path / "out/runs/s/o/finetune/seed0")
    predictor.export(tmp_path / "export")
    loaded = peft.AutoPeftModelForCausalLM.from_pretrained(tmp_path / "export").eval()
    torch.testing.assert_close(loaded(TOKENS).logits, predictor._method.lm.model(TOKENS).logits, atol=1e-4, rtol=1e-4)
    # Two blocks, each with A of 2 x 32 and B of 96 x 2.
    assert sum(x.numel() for name, x in loaded.named_parameters() if "lora_" in name) == 2 * (64 + 192)


PLUG_IN = """
from cl_core.text.method import TextMethod
from cl_core.train.lora.adapters import Lora


class PerTask(TextMethod):
    def add_task(self, task):
        Lora(self.lm.model).add(f"task{len(self.tasks)}", rank=2, layers="query_value")

    def loss(self, lesson, batch):
        return {"loss": self.lm.mean_loss(batch, "answer")}
"""


def test_a_plugin_keeps_an_adapter_for_each_task(tmp_path):
    from safetensors.torch import load_file

    (package := tmp_path / "lora_lab").mkdir()
    (package / "method.py").write_text(PLUG_IN)
    (package / "methods.yaml").write_text("text: {own: {doc: x, part: {class: lora_lab.method.PerTask}}}")
    config = text_config(tmp_path, ["own"], settings={"backbone": str(small_backbone(tmp_path / "model", "gpt2"))})
    store = compute(config | {"plugins": [str(package)]}).store
    first, second = (load_file(store.file(step, "weights.safetensors")) for step in store.ids("train_task"))
    assert all(torch.equal(x, second[name]) for name, x in first.items())
    new = [x for name, x in second.items() if name not in first]
    assert len(new) == 4 and all(x.any() for x in new)
