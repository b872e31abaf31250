"""Experience Replay (Chaudhry et al., 2019): each batch is joined by one from a reservoir of real examples."""

from cl_core.text.batch import Batch
from cl_core.text.lesson import Lesson
from cl_core.text.method import TextMethod
from cl_core.train.optimise import Terms


class Er(TextMethod):
    def learn(self, lesson: Lesson) -> None:
        lesson.fit(self.loss, joins_buffer=True)

    def loss(self, lesson: Lesson, batch: Batch) -> Terms:
        return {"loss": self.lm.mean_loss(batch, "answer")}
