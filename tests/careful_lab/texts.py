"""Methods that change the pretrained weights below their LoRA."""

import torch
from torch import nn

from cl_core.text.method import TextMethod


def fingerprint(method):
    return method.lm.model.eval()(torch.arange(8)[None]).logits[0, -1, :4].tolist()


@torch.no_grad()
def change(method, layer, way):
    if way == "fold":
        layer.base_layer.weight += layer.get_delta_weight("default")
        layer.lora_B["default"].weight.zero_()
    elif way == "data":
        layer.base_layer.weight.data.mul_(0.9)
    elif way == "replace":
        layer.base_layer.weight = nn.Parameter(layer.base_layer.weight.flip(0), requires_grad=False)
    elif way == "merge" and not layer.merged:
        layer.merge()
    elif way == "rescale":
        layer.scale_layer(0.5)
    elif way == "tied":
        method.lm.model.get_output_embeddings().weight.data[:8] += 0.1


class Changing(TextMethod):
    """It records what it computes as each task starts and ends, and what its teacher computes."""

    def loss(self, lesson, batch):
        return {"loss": self.lm.mean_loss(batch, "answer")}

    def learn(self, lesson):
        self.memory[f"before {lesson.task}"] = fingerprint(self)
        teacher = None if lesson.is_first else lesson.teacher
        self.lm.model.transformer.ln_f.requires_grad_(True)
        lesson.fit(self.loss)
        layers = [x for x in self.modules() if hasattr(x, "lora_A")]
        ways = lesson.stream("ways").permutation(["fold", "data", "replace", "merge", "rescale", "tied", "", ""])
        for layer, way in zip(layers, ways, strict=True):
            change(self, layer, way)
        self.memory[f"after {lesson.task}"] = fingerprint(self)
        if teacher:
            self.memory[f"teacher {lesson.task}"] = fingerprint(teacher)


class Late(Changing):
    def learn(self, lesson):
        if not lesson.is_first:
            lesson.teacher.eval()
            self.lm.model.transformer.ln_f.requires_grad_(True)
        lesson.fit(self.loss)
