"""Which frames become poses, and which of those are airborne."""

import numpy as np
import pytest
from mocap.performers import bvh_text, exercise, standing, turn

from poselab_core.errors import FileError


def with_rows(text, change):
    head, _, rows = text.partition("Frame Time:")
    time, *rows = rows.splitlines()
    return f"{head}Frame Time:" + "\n".join([time, *change(rows)]) + "\n"


def test_100_fps_is_sampled_to_3_without_drift(imported):
    library = imported(bvh_text(standing(3001, fps=100)), fps=3)
    np.testing.assert_allclose(library.source_frame, np.arange(91) * 100 / 3, atol=0.5)


def test_a_rounded_frame_time_does_not_drift(imported):
    text = bvh_text(standing(2401, fps=120)).replace("0.0083333", "0.00833")
    assert imported(text, fps=3).source_frame.tolist() == list(range(0, 2401, 40))


def test_a_wrong_or_missing_rate_can_be_overridden(imported):
    text = bvh_text(exercise())
    assert imported(text, fps=3, source_fps=15).source_frame.tolist() == list(range(0, 31, 5))
    with pytest.raises(FileError, match="source_fps"):
        imported(text.replace("0.0333333", "0"))
    assert len(imported(text.replace("0.0333333", "0"), fps=3, source_fps=30)) == 4


@pytest.mark.parametrize("fps", [3, 30, 120])
@pytest.mark.parametrize("arms_deg", [0, 8])
def test_an_added_t_pose_is_dropped(imported, fps, arms_deg):
    t_pose = standing(1)
    t_pose.local = {"left_shoulder": turn(y=arms_deg), "right_shoulder": turn(y=-arms_deg)}
    row = bvh_text(t_pose).splitlines()[-1]
    library = imported(with_rows(bvh_text(exercise(fps=fps)), lambda rows: [row, *rows]))
    assert library.source_frame.tolist() == list(range(1, 32))
    assert library.made_by["summary"]["dropped_frames"]["added_t_pose"] == 1
    assert len(imported(bvh_text(t_pose))) == 1


def test_a_performed_t_pose_is_kept(imported):
    lowering = standing()
    lowering.local = {"left_shoulder": turn(y=np.arange(30) * 2.5), "right_shoulder": turn(y=np.arange(30) * -2.5)}
    assert imported(bvh_text(lowering)).source_frame[0] == 0


@pytest.mark.parametrize("gap", ["nan", "NaN", "-nan(ind)", "1.#QNAN0", "-1.#IND", "inf", "1e38"])
def test_gaps_are_dropped_and_counted(imported, gap):
    def spoil(rows):
        return [f"{row.rsplit(' ', 1)[0]} {gap}" if frame in (0, 9, 10) else row for frame, row in enumerate(rows)]

    library = imported(with_rows(bvh_text(exercise()), spoil))
    assert set(range(31)) - set(library.source_frame) == {0, 9, 10}
    assert library.made_by["summary"]["dropped_frames"]["not_a_number"] == 3


@pytest.mark.parametrize("frame", [0, 10, 29])
def test_a_one_frame_glitch_is_dropped_and_its_neighbours_are_not(imported, frame):
    twitch = standing()
    twitch.local["left_elbow"] = turn(z=np.where(np.arange(30) == frame, -100, -10))
    library = imported(bvh_text(twitch))
    assert set(range(30)) - set(library.source_frame) == {frame}
    assert library.made_by["summary"]["dropped_frames"]["glitch"] == 1


def jump_m(fps):
    """Four seconds with a flight 0.4 m high around the second second."""
    return np.maximum(0.4 - 4.905 * (np.arange(4 * fps) / fps - 2) ** 2, 0)


@pytest.mark.parametrize("fps", [3, 30, 120])
@pytest.mark.parametrize("floor_m", [-0.5, 0, 0.7])
def test_a_jump_stays_airborne_wherever_the_floor_is(imported, fps, floor_m):
    library = imported(bvh_text(standing(4 * fps, fps, floor_m + jump_m(fps))), fps=15)
    truth = jump_m(fps)[library.source_frame]
    np.testing.assert_allclose(library.clearance[truth > 0.1], truth[truth > 0.1], atol=0.01)
    assert not library.clearance[truth == 0].any()


@pytest.mark.parametrize(
    "rise_m",
    [
        np.arange(120) // 15 * 0.18,
        np.interp(np.arange(120), [20, 35, 90, 105], [0, 0.5, 0.5, 0]),
        0.1 * np.sin(np.arange(120) / 12),
    ],
    ids=["stairs", "ledge", "wandering root"],
)
def test_height_alone_is_not_flight(imported, rise_m):
    library = imported(bvh_text(standing(120, 30, rise_m)), fps=3)
    assert not library.clearance.any()
    assert library.joints[:, [12, 19], 2].max() < 0.1
