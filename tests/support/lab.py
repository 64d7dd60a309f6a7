"""A folder in which tests write small studies and drive the real command line."""

import contextlib
import io
import json
import os
import re
import shutil
import signal
import subprocess
import sysconfig
import textwrap
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from simstudy.cli.main import exit_status

ROOT = Path(__file__).parents[2]
CONFIGS, DATA = ROOT / "configs", ROOT / "tests" / "data"
EXAMPLES = CONFIGS / "examples"
SIMSTUDY = str(Path(sysconfig.get_path("scripts"), "simstudy"))
# Windows ends a process only by what it calls SIGTERM, which cannot be caught.
KILL = getattr(signal, "SIGKILL", signal.SIGTERM)
CTRL_C = signal.SIGINT if os.name == "posix" else KILL

CODE = """
import numpy as np

def sample(rng, n, shift=0):
    return rng.normal(shift, 1, n)

def mean(data):
    return {"x": data.mean()}

def noisy(data, rng, scale=1):
    return {"x": data.mean() + scale * rng.normal()}
"""
STUDY = {
    "seed": 7,
    "replicates": 30,
    "factors": {"n": [5, 9]},
    "data": "study.py:sample",
    "methods": {"A": "study.py:mean", "B": "study.py:noisy"},
}


class Lab:
    checks_status = False

    def __init__(self, path):
        self.path, self.out = path, path / "results" / "study"

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(textwrap.dedent(text), "utf-8")

    def study(self, code="", **changes):
        """Write study.py with `code` added, and study.yaml with `changes`."""
        self.write("study.py", CODE + textwrap.dedent(code))
        self.config(**changes)

    def config(self, **changes):
        self.write("study.yaml", json.dumps(STUDY | changes, indent=1, ensure_ascii=False))

    def cli(self, *arguments, status=0, **options):
        """In this process, unless the command takes it over or `options` are for a new one."""
        words = list(map(str, arguments))
        if options or words[0] == "replay":
            done = subprocess.run(
                [SIMSTUDY, *words],
                cwd=self.path,
                capture_output=True,
                text=True,
                timeout=300,
                **options,
            )
        else:
            with (
                contextlib.chdir(self.path),
                contextlib.redirect_stdout(io.StringIO()) as out,
                contextlib.redirect_stderr(io.StringIO()) as err,
            ):
                code = exit_status(words)
            done = subprocess.CompletedProcess(words, code, out.getvalue(), err.getvalue())
        assert done.returncode == status, done.stderr
        return done

    def refused(self, *arguments, status=2, **options):
        message = self.cli(*arguments, status=status, **options).stderr
        assert "Traceback" not in message
        return message

    def run(self, *flags, status=0):
        """Run study.yaml without a report, and return what it said."""
        forecast = self._forecast(flags) if self.checks_status and not status else ""
        said = self.cli("run", "study.yaml", "--no-report", *flags, status=status).stderr
        assert forecast in said or "the set-up value" in said, "status and the run disagree"
        return said

    def _forecast(self, flags):
        """The sentence with which `status` says that a run with these flags will open."""
        pairs = dict(zip(flags[::2], flags[1::2], strict=False))
        pairs.pop("--workers", None)
        if len(flags) % 2 or pairs.keys() - {"--replicates", "--seed", "--out"}:
            return ""
        if not (self.path / pairs.get("--out", self.out)).exists():
            return ""
        words = [word for pair in pairs.items() for word in pair]
        return self.cli("status", "study.yaml", *words).stderr.splitlines()[0]

    def start(self, *flags, **variables):
        command = [SIMSTUDY, "run", "study.yaml", "--no-report", *flags]
        return subprocess.Popen(
            command, cwd=self.path, stderr=subprocess.PIPE, text=True, env=os.environ | variables
        )

    def rows(self, out=None, with_seconds=False):
        rows = pd.read_parquet(self.path / (out or self.out) / "replicates.parquet")
        return rows if with_seconds else rows.drop(columns="seconds")

    def computed(self, *flags):
        """The rows of a run that reuses nothing."""
        out = f"unbroken-{len(list(self.path.glob('unbroken-*')))}"
        self.run("--out", out, *flags)
        return self.rows(out)

    def summary(self, out=None):
        return pd.read_csv(self.path / (out or self.out) / "summary.csv")


def frozen_study(lab, name):
    """Copy in a study with the results and the cache that a release stored for it."""
    shutil.copytree(DATA / name, lab.path, dirs_exist_ok=True)
    if (lab.out / "cache").exists():
        (lab.out / "cache").rename(lab.out / ".cache")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def as_another_processor(monkeypatch):
    """Have the workers' NumPy do without its vector instructions."""
    if not (found := np.show_config(mode="dicts")["SIMD Extensions"].get("found")):
        pytest.skip("this processor cannot stand in for a lesser one")
    monkeypatch.setenv("NPY_DISABLE_CPU_FEATURES", " ".join(found))


def assert_same(left, right):
    left, right = (
        rows[sorted(rows)].sort_values(sorted(rows), ignore_index=True) for rows in (left, right)
    )
    assert len(left)
    pd.testing.assert_frame_equal(left, right, check_exact=True)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.03)


def write_recipes(lab):
    """Each block of the page, under the name that its first line gives."""
    page = (ROOT / "docs/guides/recipes.md").read_text("utf-8")
    for name, text in re.findall(r"```\w+\n# (\S+)\n(.*?)```", page, re.DOTALL):
        lab.write(name, text)
