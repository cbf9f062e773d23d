import os
import subprocess
import sys

CALLER = """
from callee import scaled
from poselab_core.jit import kernel

@kernel
def outer(x):
    return scaled(x) + 1

print(outer(10), sum(outer.stats.cache_hits.values()))
"""

CALLEE = """
import os
from poselab_core.jit import kernel

FACTOR = int(os.environ["FACTOR"])

@kernel
def scaled(x):
    return x * FACTOR {}
"""


def test_a_cached_kernel_follows_its_callees_and_their_constants(tmp_path):
    def result_and_cache_hits(ending, factor):
        (tmp_path / "callee.py").write_text(CALLEE.format(ending))
        environment = {**os.environ, "FACTOR": str(factor), "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.check_output([sys.executable, tmp_path / "caller.py"], env=environment, text=True).split()

    (tmp_path / "caller.py").write_text(CALLER)
    assert result_and_cache_hits("", 2) == ["21", "0"]
    assert result_and_cache_hits("", 2) == ["21", "1"]
    assert result_and_cache_hits("", 3) == ["31", "0"]
    assert result_and_cache_hits("- 5", 3) == ["26", "0"]


def test_a_cache_that_names_a_class_which_has_moved_is_rebuilt(tmp_path):
    for module in ("old_home", "new_home"):
        (tmp_path / f"{module}.py").write_text("from collections import namedtuple\nPair = namedtuple('Pair', 'a b')")
        script = f"from {module} import Pair\nfrom poselab_core.jit import kernel\n"
        (tmp_path / "user.py").write_text(script + "print(kernel(lambda pair: pair.a + pair.b)(Pair(1, 2)))")
        assert subprocess.check_output([sys.executable, tmp_path / "user.py"], text=True) == "3\n"
        (tmp_path / f"{module}.py").unlink()


def test_an_edit_during_a_run_does_not_pass_old_code_off_as_new(tmp_path):
    def run():
        environment = {**os.environ, "FACTOR": "2", "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.check_output([sys.executable, "caller.py"], cwd=tmp_path, env=environment, text=True).split()

    edit = f"with open('callee.py', 'w') as file:\n    file.write({CALLEE.format('- 5')!r})\nprint("
    (tmp_path / "callee.py").write_text(CALLEE.format(""))
    (tmp_path / "caller.py").write_text(CALLER.replace("print(", edit))
    assert run() == ["21", "0"]
    assert run() == ["16", "0"]


def test_each_numpy_has_cache_entries_of_its_own(tmp_path):
    def cache_hits(suffix):
        environment = {**os.environ, "FACTOR": "2", "SUFFIX": suffix}
        return subprocess.check_output([sys.executable, tmp_path / "caller.py"], env=environment, text=True).split()[1]

    (tmp_path / "callee.py").write_text(CALLEE.format(""))
    change = "import os, numpy\nnumpy.__version__ += os.environ['SUFFIX']\nprint("
    (tmp_path / "caller.py").write_text(CALLER.replace("print(", change))
    assert [cache_hits(suffix) for suffix in ("", "+other", "")] == ["0", "0", "1"]
