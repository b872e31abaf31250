from cl_core.config.parts import PartSetting
from cl_core.store.steps import WEIGHTS, Facts, Parents, Ref, Step
from regression.family import Fitting


class LineFacts(Facts):
    tasks: int


class LineParents(Parents):
    model: "Ref[FitLine] | None" = None


class FitLine(Step[LineFacts]):
    kind = "fit_line"
    function = "regression.training.fit_line"
    facts = LineFacts
    trains = True
    carries = (WEIGHTS,)

    parents: LineParents
    seed: int
    task: str
    learner: PartSetting
    fitting: Fitting
    rows: list[list[float]]

    @classmethod
    def tasks_learned(cls, facts):
        return facts["tasks"]


class EvaluateLine(Step[Facts]):
    kind = "evaluate_line"
    function = "regression.training.evaluate_line"
    is_learning = False

    parents: LineParents
    rows: dict[str, list[list[float]]]
