"""`check`, `replay`, `new`, the installed package, and that the benchmarks start."""

import os
import re
import subprocess
import sys
import sysconfig
import venv

import pytest

from simstudy.config.load import read_config
from simstudy.graph.code import find_code
from simstudy.report.kinds import KINDS
from tests.support.lab import CONFIGS, EXAMPLES, ROOT


def test_check_shows_bindings_time_and_replicates_needed_and_stores_nothing(lab):
    lab.study(factors={"n": [4], "scale": [0]})
    shown = lab.cli("check", "study.yaml", "--mcse", 0.005).stdout
    assert re.search(
        r"study.py:sample +n\n.*study.py:mean +data\n.*study.py:noisy +scale, data\n", shown
    )
    assert "Estimated time" in shown
    needed = int(re.search(r"mean-x +Mean +([\d,]+)", shown)[1].replace(",", ""))
    assert needed == pytest.approx(0.25 / 0.005**2, rel=0.3)  # 3 SEs of a variance from 200
    assert not (lab.path / "results").exists()


def test_replay_opens_the_debugger_at_the_fault(lab):
    lab.study(
        "def bad(data):\n    clue = 6 * 7\n    raise KeyError",
        factors={"n": [5], "shift": [0, 1]},
        methods={"A": "study.py:bad"},
    )
    command = ["replay", "study.yaml", "--method", "A", "--replicate", 2]
    assert "add --at shift=LEVEL" in lab.refused(*command)
    done = lab.cli(*command, "--at", "n=5", "shift=1.0", "--pdb", status=1, input="c\np clue\nq\n")
    assert "42" in done.stdout


def test_new_never_overwrites(lab):
    lab.write("mine.py", "precious")
    assert "mine.py already exists" in lab.refused("new", "mine")
    assert [path.name for path in lab.path.iterdir()] == ["mine.py"]
    assert 'Did you mean "table1"?' in lab.refused("new", "other", "--from", "tabel1")


@pytest.mark.parametrize(
    "config",
    sorted([*CONFIGS.glob("*.yaml"), *EXAMPLES.glob("*.yaml")]),
    ids=lambda path: path.stem,
)
def test_every_example_is_well_formed_as_new_copies_it(lab, config):
    lab.cli("new", "mine", "--from", config.stem)
    assert find_code(read_config(lab.path / "mine.yaml", KINDS, {})).problems == ()


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.linux
def test_the_installed_package_runs_outside_the_checkout(tmp_path, source):
    def run(*command):
        done = subprocess.run(list(map(str, command)), cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    uv, scripts = os.environ.get("UV", ROOT / ".tools/bin/uv"), tmp_path / "env" / "bin"
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    if source == "wheel":
        run(uv, "build", "--wheel", "--out-dir", tmp_path, ROOT)
    package = next(tmp_path.glob("*.whl"), f"simstudy @ git+{ROOT.as_uri()}")
    venv.create(tmp_path / "env", symlinks=True)
    run(uv, "pip", "install", "--no-deps", "--no-config", "--python", scripts / "python", package)
    (site,) = tmp_path.glob("env/lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert str(site) in run(scripts / "python", "-c", "import simstudy; print(simstudy.__file__)")

    run(scripts / "simstudy", "new", "paper", "--from", "table1")
    assert "Verdict: agrees" in run(scripts / "simstudy", "run", "paper.yaml", "--strict")
    if source == "wheel":
        run(scripts / "simstudy", "new", "mine")
        assert "Welch" in run(scripts / "simstudy", "run", "mine.yaml", "--replicates", 20)


def test_help_imports_nothing_heavy():
    code = "import sys, simstudy.cli.main; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "click" in loaded
    assert not loaded & {"numpy", "pydantic", "rich", "pyarrow"}


@pytest.mark.linux
def test_the_benchmarks_start():
    names = ["bfgs", "lm", "rbf", "r", "outputs", "help"]  # the rest start many commands each
    command = [sys.executable, "-m", "tools.benchmarks", "--quick", *names]
    lines = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    assert {line.split()[0] for line in lines} == set(names)
