"""Experience Replay (Chaudhry et al., 2019), as in Mammoth: each batch is joined by one from a reservoir."""

import torch
from torch import Tensor
from torch.nn import functional as F

from cl_core.train.optimise import Terms
from cl_core.vision.lesson import Lesson
from cl_core.vision.objective import Objective
from cl_core.vision.reservoir import fit_with_reservoir


class Er(Objective):
    def learn(self, lesson: Lesson) -> None:
        fit_with_reservoir(lesson, self.loss)

    def loss(self, lesson: Lesson, images: Tensor, labels: Tensor, **drawn: Tensor) -> Terms:
        if "old_images" in drawn:
            images = torch.cat([images, drawn["old_images"][:, 0]]).contiguous(memory_format=torch.channels_last)
            labels = torch.cat([labels, drawn["old_labels"][:, 0]])
        return {"loss": F.cross_entropy(self.head(self.encoder(images)), labels)}
