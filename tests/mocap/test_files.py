"""Files as other tools write them, damaged files, and folders."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mocap.performers import acclaim_texts, bvh_text, exercise, standing

from poselab_core.errors import FileError, PoseLabError
from poselab_core.mocap.amc import parse_amc
from poselab_core.mocap.asf import parse_asf
from poselab_core.mocap.bvh import parse_bvh
from poselab_core.mocap.importing import describe_motion, find_motion_files, import_motion, import_takes
from poselab_core.mocap.scanning import NOT_A_NUMBER, scan_numbers
from poselab_core.mocap.source import MAX_FRAMES, MAX_JOINTS, MAX_NESTING, MotionError

BVH = bvh_text(exercise(8))
ASF, AMC = acclaim_texts(exercise(8))

RESAVED = {
    "tabs": lambda text: text.replace(" ", "\t"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "lower case": str.lower,
    "upper case": str.upper,
    "blank lines": lambda text: text.replace("\n", " \n\n  ") + "\n\n",
    "no last line end": str.rstrip,
    "Latin-1": lambda text: b"# J\xfcrgen\n" + text.encode().replace(b"Spine1", b"R\xfccken"),
    "DOS end of file": lambda text: text + "\x1a",
    "exponents": lambda text: re.sub(r"-?\d+\.\d{5}\b", lambda number: f"{float(number[0]):+.9E}", text),
}
BVH_ONLY = {
    "braces on the same line": lambda text: text.replace("\n{", " {"),
    "text after the frames": lambda text: text + "Exported by a tool\n0 0\n",
    "too few frames declared": lambda text: text.replace("Frames: 8", "Frames: 5"),
    "too many frames declared": lambda text: text.replace("Frames: 8", "Frames: 999999999999"),
    "named end sites": lambda text: text.replace("End Site", "End Site tip"),
}


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


@pytest.mark.parametrize("way", RESAVED | BVH_ONLY)
def test_a_resaved_bvh_gives_the_same_poses(imported, way):
    library = imported((RESAVED | BVH_ONLY)[way](BVH))
    np.testing.assert_allclose(library.rotations, imported(BVH).rotations, atol=1e-6)
    assert bool(library.made_by["summary"]["notes"]) == ("declared" in way)


@pytest.mark.parametrize("way", RESAVED)
def test_a_resaved_amc_gives_the_same_poses(way):
    plain = parse_amc(AMC.encode(), parse_asf(ASF.encode()))
    resaved = parse_amc(as_bytes(RESAVED[way](AMC)), parse_asf(as_bytes(RESAVED[way](ASF))))
    assert resaved.frame_count == 8
    np.testing.assert_allclose(resaved.read(np.arange(8)).positions, plain.read(np.arange(8)).positions, atol=1e-6)


@given(st.lists(st.floats(-1e8, 1e8), max_size=5), st.sampled_from(["{!r}", "{:.3f}", "{:+.12e}", "{:.0f}."]))
def test_numbers_are_read_as_python_reads_them(numbers, form):
    words = [form.format(number) for number in numbers]
    values = np.empty(len(words))
    assert scan_numbers(np.frombuffer(f" {' '.join(words)}\n7".encode(), np.uint8), 0, values) == len(words)
    np.testing.assert_allclose(values, [float(word) for word in words], rtol=1e-14, atol=1e-280)


@pytest.mark.parametrize("word", ["1,5", "1.2.3", "-", "1e", "e5", "12cm", "--1", "."])
def test_what_is_not_a_number_is_not_guessed(word):
    assert scan_numbers(np.frombuffer(f"1 {word} 2".encode(), np.uint8), 0, np.empty(3)) == NOT_A_NUMBER


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("<html></html>", "not a BVH file"),
        (BVH[:700], "cut off"),
        (BVH[: BVH.index("Frame Time")], "cut off"),
        (BVH[:-200], "cut off after 7 of its 8 frames"),
        (BVH[: BVH.index("0.0333333") + 10], "no frames"),
        (BVH.replace("}\n", "", 1), "damaged"),
        (BVH.replace("Zrotation", "Wrotation", 1), "'wrotation' is not a channel"),
        (BVH.replace("CHANNELS 3 Zrotation", "CHANNELS 2", 1), "63 values for 62 channels"),
        (BVH.replace(" 96.60000 ", " 96,60000 ", 1), "frame 0 holds something that is not a number"),
    ],
    ids=range(10),
)
def test_a_damaged_bvh_is_refused_with_its_name_and_the_cause(imported, content, cause):
    with pytest.raises(FileError, match=rf"take\.bvh: .*{cause}"):
        imported(content)


@pytest.mark.parametrize(
    ("asf", "amc", "message"),
    [
        (None, AMC, r"a\.amc: needs its ASF"),
        (ASF[:900], AMC, r"a\.asf: is cut off"),
        (ASF[:-60], AMC, r"a\.asf: is cut off"),
        (ASF, AMC[: AMC.rindex("rtibia")], r"a\.amc: is cut off inside frame 7"),
        (ASF, AMC[:-12], r"a\.amc: is cut off"),
        (ASF, AMC.replace("rtibia", "tail"), "another skeleton"),
        (ASF, BVH, r"a\.amc: "),
    ],
    ids=range(7),
)
def test_a_damaged_acclaim_pair_is_refused(imported, tmp_path, asf, amc, message):
    if asf:
        (tmp_path / "a.asf").write_text(asf)
    with pytest.raises(FileError, match=message):
        imported(amc, "a.amc")


def test_an_amc_takes_the_skeleton_that_its_name_starts_with(imported, tmp_path):
    (tmp_path / "1.asf").write_text("not this one")
    (tmp_path / "14.ASF").write_text(ASF)
    assert len(imported(AMC, "14_01.amc")) == 8
    with pytest.raises(FileError, match="several ASF"):
        imported(AMC, "15_01.amc")


@pytest.mark.parametrize(
    ("joints", "closers", "rows", "limit"),
    [(MAX_JOINTS, "}", 1, MAX_JOINTS), (MAX_NESTING + 1, "", 1, MAX_NESTING), (0, "", MAX_FRAMES + 1, MAX_FRAMES)],
)
def test_files_past_a_limit_are_refused(joints, closers, rows, limit):
    inner = f"JOINT a\n{{ OFFSET 0 1 0 {closers}\n" * joints + "}" * joints * (not closers)
    text = f"HIERARCHY ROOT r\n{{ OFFSET 0 0 0 CHANNELS 1 Xposition {inner} }} MOTION Frames: 1 Frame Time: 1\n"
    with pytest.raises(MotionError, match=f"limit of ({limit}|{limit:,})"):
        parse_bvh((text + "0\n" * rows).encode())


EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 30), st.sampled_from([*"{}\n #:-", "", "0", "nan", "1e99", "end", "\0"])),
    min_size=1,
    max_size=3,
)


@given(st.sampled_from(["bvh", "asf", "amc"]), EDITS)
def test_a_mangled_file_gives_sound_poses_or_a_clean_refusal(kind, edits):
    texts = {"bvh": BVH, "asf": ASF, "amc": AMC}
    for share, removed, inserted in edits:
        at = int(share * len(texts[kind]))
        texts[kind] = texts[kind][:at] + inserted + texts[kind][at + removed :]
    bvh, asf, amc = (text.encode() for text in texts.values())
    try:
        library = import_takes([parse_bvh(bvh) if kind == "bvh" else parse_amc(amc, parse_asf(asf))], "take")
    except PoseLabError:
        return
    np.testing.assert_allclose(np.linalg.norm(library.rotations, axis=-1), 1, atol=1e-4)


@pytest.fixture
def folder(tmp_path):
    files = {"a/1.bvh": BVH, "b/1.BVH": bvh_text(standing()), "b/cut.bvh": BVH[:-99], "b/._1.bvh": "x", "c.fbx": "x"}
    for name, text in files.items():
        (tmp_path / "takes" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "takes" / name).write_text(text)
    return tmp_path / "takes"


def test_bad_files_in_a_folder_are_named_and_skipped(folder):
    library = import_motion([folder], workers=2)
    assert library.source_files == ("takes/a/1.bvh", "takes/b/1.BVH")
    causes = {entry["file"]: entry["cause"] for entry in library.made_by["summary"]["skipped"]}
    assert causes.keys() == {"takes/b/cut.bvh", "takes/c.fbx"}
    assert "cut off" in causes["takes/b/cut.bvh"] and "bpy" in causes["takes/c.fbx"]
    assert library.fingerprint() == import_motion(folder, workers=1).fingerprint()


def test_a_bad_file_that_was_asked_for_stops_the_import(folder):
    for name, cause in (("b/cut.bvh", "cut off"), ("gone.bvh", "no such file")):
        with pytest.raises(FileError, match=cause):
            import_motion([folder / "a", folder / name])


def test_sources_stay_apart_and_are_read_once(folder):
    paths = [folder / "a/1.bvh", folder / "a/../a/1.bvh", folder / "b/1.bvh"]
    (folder / "b/1.BVH").rename(paths[2])
    assert len(find_motion_files(paths)) == 2
    assert import_motion(paths).source_files == ("a/1.bvh", "b/1.bvh")


def test_a_description_says_what_was_found(folder):
    found = describe_motion(folder / "a/1.bvh")
    assert (found["frames"], found["fps"], found["units"], found["up_axis"]) == (8, 30, "centimetres", "y")
    assert found["mapping"]["left_shoulder"] == "LeftArm"
