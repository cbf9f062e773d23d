import numpy as np
import pytest
from furnished_rooms import box, chair, furniture, person, shell, shoot, sofa

from poselab_core.datasets.frames import Recording
from poselab_core.estimation.floor import find_surfaces
from poselab_core.estimation.rooms import survey_room
from poselab_core.imaging.camera import sensor_intrinsics

KINECT = sensor_intrinsics("kinect_v1")
HIGH = (0.0, -2.6, 2.2)


def overlap(figure, shot):
    found, true = figure.depth_mm > 0, shot.people > 0
    return (found & true).sum() / (found | true).sum()


@pytest.mark.parametrize("sensor", ["kinect_v1", "kinect_v2", "azure_kinect", "realsense"])
def test_every_sensor_finds_the_floor_and_the_person(sensor):
    shot = shoot(furniture(), person("wave"), camera=HIGH, sensor=sensor)
    room = survey_room(shot.depth_mm, sensor_intrinsics(sensor))
    assert room.floor.offset_m == pytest.approx(2.2, abs=0.02)
    assert np.degrees(np.arcsin(-room.floor.normal[2])) == pytest.approx(np.degrees(np.arctan2(1.4, 2.6)), abs=0.5)
    assert overlap(room.figures[0], shot) > 0.9


@pytest.mark.parametrize(
    ("props", "pose", "heading_deg", "least"),
    [
        (furniture(), "punch", 0, 0.93),
        (furniture(), "front_kick", 0, 0.93),
        (furniture(), "cross_legged", 20, 0.85),
        (furniture(), "lie_supine", 80, 0.85),
        (shell(back_m=0.14), "stand", 0, 0.9),
        (furniture() + chair(0, -0.03), "sit", 0, 0.75),
        (furniture() + sofa(0, 0), "sit", 0, 0.7),
    ],
)
def test_the_person_is_cut_from_floor_walls_and_furniture(props, pose, heading_deg, least):
    shot = shoot(props, person(pose, heading_deg=heading_deg))
    assert overlap(survey_room(shot.depth_mm, KINECT).figures[0], shot) > least


def test_an_empty_room_takes_away_the_furniture():
    props = furniture() + sofa(0, 0)
    shot, empty_mm = shoot(props, person("sit")), shoot(props, seed=1).depth_mm
    (figure,) = survey_room(shot.depth_mm, KINECT, empty_mm).figures
    assert overlap(figure, shot) > 0.9
    assert not survey_room(shoot(props, seed=2).depth_mm, KINECT, empty_mm).figures


@pytest.mark.parametrize("pose", ["stand", "lie_supine", "lie_prone", "plank"])
def test_no_part_of_a_cut_out_person_passes_for_floor_or_wall(pose):
    floor, kinds = find_surfaces(shoot([], person(pose, heading_deg=30), camera=HIGH).depth_mm, KINECT)
    assert floor is None
    assert not kinds.any()


def test_a_bed_is_not_the_floor():
    shot = shoot([*shell(), box((-1, -0.6, 0), (1, 0.6, 0.5))], camera=HIGH)
    assert find_surfaces(shot.depth_mm, KINECT).floor.offset_m == pytest.approx(2.2, abs=0.02)


def test_blank_walls_and_empty_frames_hold_no_figure():
    for depth_mm in (0, 2500):
        assert not survey_room(np.full((240, 320), depth_mm, np.uint16), KINECT).figures


def test_the_floor_of_a_real_room_stays_where_it_is(data):
    recording = Recording(data / "depth" / "room-fall")
    heights_m = [find_surfaces(recording[index], recording.intrinsics).floor.offset_m for index in range(12)]
    assert np.ptp(heights_m) < 0.04
