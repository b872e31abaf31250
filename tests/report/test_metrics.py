import math

import pytest

from cl_core.metrics import matrix as metrics
from cl_core.metrics.text import bleu, exact_match, joint_goal_accuracy
from cl_core.text.reporting.samples import distinct


def test_two_rows():
    matrix = {1: [90], 2: [60, 80]}
    assert (metrics.forgetting(matrix), metrics.backward_transfer(matrix)) == (30, -30)
    assert (metrics.final_average(matrix), metrics.incremental_average(matrix)) == (70, 80)
    assert metrics.forward_transfer(matrix, [90, 70]) == 5


def test_forgetting_starts_from_the_best_earlier_score_and_bwt_from_the_first():
    matrix = {1: [50], 2: [80, 60], 3: [40, 70, 100]}
    assert (metrics.forgetting(matrix), metrics.backward_transfer(matrix)) == ((40 - 10) / 2, (-10 + 10) / 2)


def test_one_task_or_a_joint_run_leaves_them_undefined():
    for matrix in ({1: [90]}, {2: [60, 80]}):
        assert metrics.forgetting(matrix) is metrics.backward_transfer(matrix) is None
    assert metrics.incremental_average({2: [60, 80]}) is metrics.forward_transfer({2: [60, 80]}, [1, 2]) is None


def test_by_task_and_by_item():
    assert (metrics.final_average({2: [100, 0]}), metrics.final_average({2: [100, 0]}, [10, 90])) == (50, 10)


def test_exact_match_ignores_case_but_not_signs():
    assert exact_match([" Card ", "a < 1", "7", "y"], [["card"], ["a > 1"], ["007"], ["x", "y"]]) == 50


@pytest.mark.parametrize(
    ("prediction", "right"),
    [
        ("time: 4:30; City: york", True),
        ("city=york;time=4:30;", True),
        ("city: york", False),
        ("york", False),
        ("", False),
        ("city: x; city: york; time: 4:30", False),
    ],
)
def test_joint_goal_accuracy(prediction, right):
    assert joint_goal_accuracy([prediction], [["city: york; time: 4:30"]]) == 100 * right


def test_bleu_is_corpus_level_and_keeps_its_brevity_penalty_with_uneven_references():
    assert bleu(["a b c d e", "A b c d"], [["a b c d f"], ["a b c d"]]) == pytest.approx(
        100 * (8 / 9 * 6 / 7 * 4 / 5 * 2 / 3) ** 0.25
    )
    short = bleu(["a b c d", "a b c d"], [["a b c d", "x"], ["a b c d e f g h i j"]])
    assert short == pytest.approx(100 * math.exp(1 - 14 / 8))


def test_dist_n_runs_across_samples_and_divides_by_tokens():
    assert [distinct(["a b a", "b c"], n) for n in (1, 2, 3, 4)] == [3 / 5, 3 / 5, 3 / 5, 2 / 5]
