import numpy as np
import pytest

from poselab_core.evaluation.metrics import Outcomes, joint_measures, summarise
from poselab_core.skeleton.joints import Joint


def test_precision_and_accuracy_are_yangs():
    # Two true positives, one false positive, one true negative, two false negatives, and one joint with no truth.
    error_m = np.array([0.02, 0.10, 0.11, np.inf, np.inf, np.inf, np.nan])
    visible = np.array([True, False, True, False, True, True, False])
    assert joint_measures(error_m, visible) == pytest.approx(
        {"within_10cm": 2 / 6, "precision": 2 / 3, "accuracy": 3 / 6}
    )


def test_a_summary_scores_14_joints_and_averages_parts_equally():
    error_m = np.zeros((2, 25))
    error_m[0, [Joint.LEFT_WRIST, Joint.PELVIS, Joint.LEFT_HAND]] = 0.5
    pixels, hits = np.array([[500, 90, 10, 0]] * 2), np.array([[0, 90, 0, 0], [0, 90, 10, 0]])
    outcomes = Outcomes(
        error_m, np.ones((2, 25), bool), pixels, hits, np.array([30, 50]), np.array([3, 1]), np.array(["a", ""])
    )
    scores = summarise(outcomes, rendered=True)
    assert scores["by_type"]["3"]["within_10cm"] == pytest.approx(13 / 14)
    assert scores["by_type"]["3"]["part_accuracy"] == 0.5
    assert scores["overall"]["correspondence_5cm"] == 0.4
    assert scores["by_joint"]["left_hand"]["within_10cm"] == 0.5
    assert list(scores["by_source"]) == ["a"]
    assert summarise(outcomes, rendered=False)["overall"] == pytest.approx({"within_10cm": 0.94, "precision": 0.94})
