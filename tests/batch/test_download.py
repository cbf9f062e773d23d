"""The downloader, against a server on loopback that is laid out like CMU's site."""

import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from filelock import FileLock
from mocap.performers import acclaim_texts, exercise

from poselab_batch import fetching
from poselab_batch.download import FLOOR_SUBJECTS, download_cmu, parse_subjects
from poselab_batch.fetching import ATTEMPTS
from poselab_core.errors import PoseLabError
from poselab_core.mocap.importing import import_motion

ASF, AMC = (text.encode() for text in acclaim_texts(exercise(8)))
PAGE = b"""<A HREF="/subjects/07/07.asf">asf</A> <A HREF="/subjects/07/07_01.amc">amc</A>
<a href="/subjects/07/07_01.c3d">c3d</a> <a href="/subjects/07/07_02.amc">amc</a>
<a href="../../escape.amc">amc</a> <a href="/subjects/107/107_03.amc">amc</a>"""
TRIAL = "/subjects/07/07_01.amc"


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append((self.path, self.headers["Range"]))
        fault = server.faults[self.path].pop(0) if server.faults.get(self.path) else None
        if self.path not in server.files or isinstance(fault, int):
            self.send_error(fault or 404)
            return
        content = server.files[self.path]
        tag = f'"{hash(content)}"'
        resumes = server.ranges and self.headers["If-Range"] == tag
        start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-")) if resumes else 0
        self.send_response(206 if resumes else 200)
        self.send_header("ETag", tag)
        self.send_header("Content-Length", len(content) - start)
        if resumes:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.end_headers()
        self.wfile.write(content[start : start + 100] if fault == "drop" else content[start:])

    def log_message(self, *_):
        pass


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setattr(fetching, "_FIRST_WAIT_S", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.files = {"/search.php?subjectnumber=7": PAGE, "/search.php?subjectnumber=4": b"<html></html>"}
        server.files |= {"/subjects/07/07.asf": ASF, TRIAL: AMC, "/subjects/07/07_02.amc": AMC}
        server.faults, server.requests, server.ranges = {}, [], True
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_subject_is_fetched_once_and_imports(site, tmp_path):
    assert download_cmu([7], tmp_path, site=site.url).fetched == ["07.asf", "07_01.amc", "07_02.amc"]
    assert import_motion(tmp_path).made_by["summary"]["files_read"] == 2
    site.requests.clear()
    assert len(download_cmu([7], tmp_path, site=site.url).cached) == 3
    assert not site.requests


@pytest.mark.parametrize("ranges", [True, False])
def test_errors_are_retried_and_half_a_file_is_continued(site, tmp_path, ranges):
    site.faults[TRIAL], site.ranges = [503, "drop", "drop"], ranges
    download_cmu([7], tmp_path, site=site.url)
    assert (tmp_path / "07/07_01.amc").read_bytes() == AMC
    asked = [part for path, part in site.requests if path == TRIAL]
    assert asked == [None, None, "bytes=100-", "bytes=200-" if ranges else "bytes=100-"]


@pytest.mark.parametrize("later", [AMC, b"# corrected\n" + AMC], ids=["same file", "changed file"])
def test_a_failed_run_is_resumed(site, tmp_path, later):
    site.faults[TRIAL] = ["drop"] * ATTEMPTS
    with pytest.raises(PoseLabError, match=r"07_01\.amc cannot be fetched.*resume"):
        download_cmu([7], tmp_path, site=site.url)
    assert not (tmp_path / "07/07_01.amc").exists()
    site.files[TRIAL] = later
    assert download_cmu([7], tmp_path, site=site.url).cached == ["07.asf"]
    assert (TRIAL, f"bytes={100 * ATTEMPTS}-") in site.requests
    assert (tmp_path / "07/07_01.amc").read_bytes() == later


def test_a_part_that_the_server_cannot_continue_is_fetched_afresh(site, tmp_path):
    site.faults[TRIAL] = ["drop", 416]
    download_cmu([7], tmp_path, site=site.url)
    assert (tmp_path / "07/07_01.amc").read_bytes() == AMC


def test_what_the_site_lacks_is_named(site, tmp_path):
    del site.files[TRIAL]
    assert download_cmu([4, 7], tmp_path / "some", site=site.url).missing == ["subject 4", "07_01.amc"]
    with pytest.raises(PoseLabError, match="no AMC files for subject 4"):
        download_cmu([4], tmp_path / "none", site=site.url)
    assert not (tmp_path / "none").exists()


def test_a_login_page_is_not_kept_as_motion(site, tmp_path):
    site.files[TRIAL] = b"<html>Please sign in</html>"
    with pytest.raises(PoseLabError, match="other than the file"):
        download_cmu([7], tmp_path, site=site.url)
    assert not list(tmp_path.glob("07/*07_01*"))


def test_two_downloads_do_not_share_a_folder(site, tmp_path):
    with FileLock(tmp_path / ".download.lock"), pytest.raises(PoseLabError, match="another download"):
        download_cmu([7], tmp_path, site=site.url)


def test_subjects_are_numbers_ranges_or_the_preset():
    assert parse_subjects("85, 07,13-15,85") == [85, 7, 13, 14, 15]
    assert parse_subjects("floor,1") == [*FLOOR_SUBJECTS, 1]
    for mistake in ("", "0", "9-3", "../1", "flor"):
        with pytest.raises(PoseLabError, match="not a subject number"):
            parse_subjects(mistake)


def test_the_command_shows_the_terms_and_the_credit(site, tmp_path):
    command = ["-m", "poselab_batch", "download", "cmu", "--subjects", "7", "--site", site.url, "-o", tmp_path]
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
    assert "3 files fetched" in done.stdout
    assert "may not resell" in done.stderr and "NSF EIA-0196217" in done.stderr
