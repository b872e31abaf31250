"""SimpleCIL (Zhou et al., 2024): a pretrained encoder that never trains. A classifier does all the learning."""

from cl_core.vision.objective import Objective


class Untrained(Objective):
    def add_task(self, classes: int) -> None:
        self.task_sizes.append(classes)
