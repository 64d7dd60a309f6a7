"""Other systems and settings, as far as this one can stand in for them."""

import json
import os
import sys
from dataclasses import replace

import pytest

from simstudy.cli.console import Terminal
from simstudy.config.load import read_config
from simstudy.graph.code import find_code
from simstudy.pool import cores, mirror
from simstudy.report.kinds import KINDS
from tests.support.lab import assert_same

CRASHES = """
import os, time
def fragile(data):
    if data[0] > 1.5:
        os._exit(3)
    time.sleep(100 * (data[0] < -1.2))
    return {"x": hash("text") % 1000}
"""


def test_workers_that_are_not_forked_give_the_same_rows(lab, monkeypatch):
    lab.study(
        CRASHES, replicates=12, timeout=1, methods={"A": "study.py:fragile", "B": "study.py:noisy"}
    )
    usual = lab.computed()
    assert set(usual.status) == {"ok", "crash", "timeout"}
    monkeypatch.setenv("SIMSTUDY_NO_FORK", "1")
    assert_same(lab.computed(), usual)


def test_a_long_temporary_folder_is_no_obstacle(lab, monkeypatch):
    (lab.path / ("t" * 120)).mkdir()
    monkeypatch.setenv("TMPDIR", str(lab.path / ("t" * 120)))
    lab.study()
    lab.cli("run", "study.yaml", "--no-report", input="")
    assert len(lab.rows()) == 120


@pytest.mark.parametrize(
    ("files", "slurm", "most"),
    [
        ({"cpu.max": "50000 100000"}, "", 1),
        ({"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "100000"}, "", 1),
        ({"cpu.max": "max 100000"}, "1", 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, "", 64),
    ],
)
def test_quotas_limit_the_workers(lab, monkeypatch, files, slurm, most):
    monkeypatch.setattr(cores.os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(cores.os, "cpu_count", lambda: 64)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", slurm)
    for name, text in files.items():
        lab.write(name, text)
    assert cores.usable_cores(lab.path) == most


def test_a_command_for_windows_has_no_single_quotes(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    command = Terminal().command("replay", r"a\b.yaml", {"method": "A & B", "at": {"n": 1.0}})
    assert command == r'simstudy replay a\b.yaml --method "A & B" --at n=1'


def test_a_job_from_windows_loads_on_a_dask_worker_here(lab):
    lab.study()
    job = find_code(read_config(lab.path / "study.yaml", KINDS, {})).job("")
    job = replace(job, folder=r"C:\Users\me\study")
    copy = mirror._Mirror(mirror.Shipment("id", job, {"../data/k.txt": b"1"}, set(), {}))
    try:
        assert len(copy.supervisor.load().signatures) == 3
        assert (copy.root / "Users" / "me" / "data" / "k.txt").read_text() == "1"
    finally:
        copy.close()


@pytest.mark.parametrize("no_fork", ["", "1"])
def test_a_file_called_coverage_does_not_stand_in_for_the_module_that_numba_seeks(
    lab, monkeypatch, no_fork
):
    monkeypatch.setenv("SIMSTUDY_NO_FORK", no_fork)
    lab.write("coverage.py", "")
    lab.study("import numba", replicates=2)
    lab.run("--workers", 1)
    assert set(lab.rows().status) == {"ok"}


@pytest.mark.parametrize("asks", ["exists", "isfile", "isdir"])
def test_a_file_that_a_step_only_asks_for_is_an_input(lab, no_audit, asks):
    code = f"import os\nfit = lambda data: {{'x': os.path.{asks}('swi' + 'tch')}}"
    lab.study(code, replicates=2, methods={"A": "study.py:fit"})
    lab.run("--workers", 1)
    (lab.path / "switch").mkdir() if asks == "isdir" else lab.write("switch", "")
    lab.run("--workers", 1)
    assert lab.rows().x.all()


def test_workers_leave_nothing_in_the_temporary_folder_and_replay_has_their_hash_seed(lab):
    (temporary := lab.path / "temporary").mkdir()
    variables = os.environ | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary))
    code = "fixed = lambda: np.ones(10**5)\nfit = lambda data, setup: {'x': hash('text') % 1000}"
    lab.study(code, replicates=2, setup="study.py:fixed", methods={"A": "study.py:fit"})
    lab.cli("run", "study.yaml", "--no-report", env=variables)
    words = "replay", "study.yaml", "--method", "A", "--replicate", 1, "--at", "n=5"
    assert f"x = {lab.rows().x[0]}" in lab.cli(*words, env=variables).stdout
    assert not list(temporary.iterdir()) and not list(lab.out.rglob("scratch"))


@pytest.mark.skipif(os.name != "posix", reason="a link needs privileges on Windows")
def test_a_temporary_folder_may_be_behind_a_link(lab):
    (lab.path / "private").mkdir()
    (lab.path / "linked").symlink_to(lab.path / "private")
    code = """
    import pathlib, tempfile
    def fit(data):
        with tempfile.TemporaryDirectory() as folder:
            path = pathlib.Path(folder).resolve() / "input.txt"
            path.write_text(str(data[0]))
            return {"x": float(path.read_text())}
    """
    lab.study(code, methods={"A": "study.py:fit"})
    lab.cli(
        "run", "study.yaml", "--no-report", env=os.environ | {"TMPDIR": str(lab.path / "linked")}
    )
    assert set(lab.rows().status) == {"ok"}
    assert not json.loads((lab.out / "run.json").read_text("utf-8"))["inputs"]


@pytest.mark.skipif(os.name == "posix", reason="the shell expands it")
def test_a_pattern_of_files_is_expanded(lab):
    for number in (1, 2):
        lab.write(f"batch{number}.csv", f"rep,b\n{number},{number}\n{number + 2},0\n")
    lab.cli("report", "batch*.csv", "--estimate", "b", "--truth", 0, "--out", "o", input="")
    assert lab.summary("o").replicates.max() == 4
