import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from poselab_core.datasets.joints_csv import read_joints, write_joints
from poselab_core.errors import FileError
from poselab_core.skeleton.joints import Joint

HEADER = "frame,joint,x,y,z\n"


def read(tmp_path, text, names=("007", "100")):
    (tmp_path / "joints.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_joints(tmp_path / "joints.csv", names)


def test_points_and_awkward_names_come_back_exactly_and_no_cell_is_a_formula(tmp_path):
    names = ["=1+1", "-3", "@a", "'=b", "'c", 'with, "quotes"', "größe", "+x"]
    points = np.random.default_rng(0).normal(size=(len(names), 25, 3)).astype(np.float32)
    points[:, 3] = np.nan
    write_joints(tmp_path / "joints.csv", zip(names, points, strict=True))
    np.testing.assert_array_equal(read_joints(tmp_path / "joints.csv", names), points)
    with (tmp_path / "joints.csv").open(encoding="utf-8") as file:
        assert not any(row["frame"][0] in "=+-@" for row in csv.DictReader(file))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffFrame, Joint, X, Y, Z\r\n007, Left Knee, -0.5, 1.25, 3\r\n\r\n,,,,\r\n",
        "Take 1\nframe;joint;x;y;z\n007;left_knee;-0,5;1,25;3\n",
        ",z,y,x,joint,frame,note\n0,3,1.25,-5E-1,left_knee,007.png,ok\n1,,,,head,100,lost\n",
        "frame\tjoint\tx\ty\tz\n7\tleft_knee\t-0.5\t1.25\t3\n8\thead\t0\t0\t1\n",
    ],
)
def test_tables_are_read_as_spreadsheets_save_them(tmp_path, text):
    points = read(tmp_path, text)
    assert points[0, Joint.LEFT_KNEE].tolist() == [-0.5, 1.25, 3]
    assert np.isfinite(points).sum() == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("007,head,0,0,3\n", "no header"),
        (HEADER + "007,left_nee,0,0,3\n", "line 2.*did you mean 'left_knee'"),
        (HEADER + "007,head,0,5,1,25,3,0\n", "line 2 has 8 cells"),
        (HEADER + "007,head,0,0\n", "line 2 has 4 cells"),
        (HEADER + "007,head,0,0,3000\n", "must be metres"),
        (HEADER + "007,head,0,0,3\n007,head,0,0,2\n", "line 3.*second"),
        (HEADER + "frame_7,head,0,0,3\n", "lists none of the frames"),
        (HEADER.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_line(tmp_path, text, cause):
    with pytest.raises(FileError, match=cause):
        read(tmp_path, text)


@given(st.lists(st.sampled_from(["007", "head", ",", ",", "\n", '"', "\r", "\0", "1", "e999", "nan", ";", "'"])))
def test_any_table_is_read_or_refused(tmp_path_factory, pieces):
    try:
        points = read(tmp_path_factory.mktemp("csv"), HEADER + "007,head," + "".join(pieces))
    except FileError:
        return
    assert not np.isinf(points).any()
