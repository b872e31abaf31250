"""Experience Replay (Chaudhry et al., 2019): each batch is joined by one from a reservoir of real examples."""

from cl_core.text.lesson import Lesson
from cl_core.text.methods.finetune import Finetune


class Er(Finetune):
    def learn(self, lesson: Lesson) -> None:
        lesson.fit(self.loss, joins_buffer=True)
