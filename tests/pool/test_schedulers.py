"""What schedulers, shared disks and other programs do to a run, as far as they can be imitated."""

import contextlib
import errno
import os
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

import simstudy
from simstudy.pool import cores
from simstudy.store import access, locks
from simstudy.worker import processor
from tests.support.lab import assert_same, contents

VARIABLES = ["NCPUS", "PBS_NUM_PPN", "NSLOTS", "LSB_DJOB_NUMPROC", "SLURM_CPUS_ON_NODE"]


@pytest.fixture
def count_cores(lab, monkeypatch):
    """Count on a node of 64 cores, whose cgroups are in the lab."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    for name in [*VARIABLES, "SLURM_CPUS_PER_TASK"]:
        monkeypatch.delenv(name, raising=False)
    return lambda: cores.usable_cores(lab.path, lab.path / "membership")


@pytest.mark.parametrize("name", VARIABLES)
def test_a_job_takes_only_the_cores_that_it_was_given(count_cores, monkeypatch, name):
    for value, expected in {"3": 3, "128": 64, "0": 64, "many": 64}.items():
        monkeypatch.setenv(name, value)
        assert count_cores() == expected


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("limited", "expected"), [("jobs/7", 3), ("jobs", 3), ("jobs/8", 64)])
def test_a_quota_counts_on_the_own_cgroup_and_above(lab, count_cores, version, limited, expected):
    if version == 1:
        lab.write("membership", "5:cpuset:/jobs/8\n4:cpu,cpuacct:/jobs/7\n0::/\n")
        lab.write(f"cpu/{limited}/cpu.cfs_quota_us", "250000\n")
        lab.write(f"cpu/{limited}/cpu.cfs_period_us", "100000\n")
    else:
        lab.write("membership", "0::/jobs/7\n")
        lab.write("jobs/7/cpu.max", "max 100000\n")
        lab.write(f"{limited}/cpu.max", "250000 100000\n")
    assert count_cores() == expected


@pytest.fixture(params=[errno.ENOLCK])
def no_locks(monkeypatch, request):
    def refuse(*_):
        raise OSError(request.param, "no")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    monkeypatch.setattr(locks, "_LEASE_SECONDS", 0.6)


@pytest.mark.parametrize("no_locks", [errno.ENOSYS, errno.ENOLCK], indirect=True)
def test_shards_are_collected_without_file_locks(lab, no_locks):
    lab.study()
    lab.run("--shard", "1/1")
    assert "Reusing all 120 rows" in lab.run()
    assert len(lab.rows()) == 120
    assert not (lab.out / ".cache" / "lease").exists()


def test_without_locks_a_live_run_keeps_others_out_and_a_killed_one_does_not(lab, no_locks):
    lab.study()
    (marker := lab.out / ".cache" / "lease").parent.mkdir(parents=True)
    holding = (
        "import filelock, socket, sys; socket.gethostname = lambda: 'another-node';"
        "lease = filelock.SoftFileLease(sys.argv[1], lease_duration=0.6, heartbeat_interval=0.05);"
        "lease.acquire(); print(flush=True); input()"
    )
    command = [sys.executable, "-c", holding, marker]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        assert "another simstudy run is using" in lab.run(status=2)
        other.kill()
    assert "another-node" in marker.read_text()
    assert "Waiting up to" in lab.run()
    assert len(lab.rows()) == 120


def test_a_run_that_lost_its_lease_stores_its_rows_but_publishes_none(lab, no_locks):
    class Usurper(simstudy.Listener):
        def notify(self, message):
            with contextlib.suppress(FileNotFoundError):
                (lab.out / ".cache" / "lease").unlink()
                time.sleep(0.6)

    lab.study()
    with pytest.raises(simstudy.RunError, match="may have taken over"):
        simstudy.run(lab.path / "study.yaml", out=lab.out, listener=Usurper())
    assert not (lab.out / "replicates.parquet").exists()
    assert "Nothing to compute" in lab.run()


@contextlib.contextmanager
def failing(methods, pattern, number, times=10**6):
    """Have those methods of Path fail on the matching files. Yields the failures so far."""
    failures = []

    def wrap(method):
        def call(*arguments, **options):
            paths = [one for one in arguments if isinstance(one, Path)]
            if len(failures) < times and any(path.match(pattern) for path in paths):
                failures.append(paths)
                raise OSError(number, os.strerror(number))
            return method(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(access, "_PAUSES", (0, 0, 0))
        for name in methods:
            patch.setattr(Path, name, wrap(getattr(Path, name)))
        yield failures


def test_a_stale_handle_is_a_failure_to_read_and_costs_no_rows(lab):
    lab.study()
    lab.run("--shard", "1/1")
    before = contents(lab.out / "shards")
    for pattern in ("1-of-1", "manifest.json", "view.json", "run.json", "1-of-1/*/*.parquet"):
        with failing(["open", "iterdir"], pattern, errno.ESTALE):
            said = lab.run(status=1)
        assert "cannot read" in said and "cannot write" not in said
        assert contents(lab.out / "shards") == before
    with failing(["open"], "manifest.json", errno.ESTALE, times=2) as failures:
        assert "Reusing all 120 rows" in lab.run()
    assert len(failures) == 2


def held_open(name, **options):
    return failing(["rename", "replace", "unlink"], name, errno.EACCES, **options)


def test_a_file_that_excel_holds_is_named_and_nothing_is_half_published(lab):
    def published():
        return {
            path: text for path, text in contents(lab.out).items() if ".cache" not in path.parts
        }

    lab.study(report=[{"kind": "mean", "of": "x"}])
    lab.cli("run", "study.yaml")
    before, rows = published(), lab.rows()
    lab.config(report=[{"kind": "mean", "of": "x", "name": "Renamed"}])
    for command in (["report", "study.yaml"], ["run", "study.yaml", "--replicates", 40]):
        with held_open("summary.csv"):
            said = lab.refused(*command, status=1)
        assert "summary.csv" in said and "close it" in said and "Make room" not in said
        assert published() == before
    with held_open("replicates.parquet", times=2) as failures:  # as a virus scanner does
        assert "Nothing to compute" in lab.run("--replicates", 40)
    assert len(failures) == 2
    assert_same(lab.rows().query("replicate <= 30"), rows)


def test_apple_chips_are_told_apart(monkeypatch):
    def sysctlbyname(key, name, *_):
        name.value = {b"machdep.cpu.brand_string": b"Apple M2 Pro"}[key]

    monkeypatch.setattr(processor, "sys", SimpleNamespace(platform="darwin"))
    library = SimpleNamespace(sysctlbyname=sysctlbyname)
    monkeypatch.setattr(processor.ctypes, "CDLL", lambda _: library)
    assert processor.processor.__wrapped__().startswith("Apple M2 Pro (")


@pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")
def test_windows_names_the_chip_and_a_file_that_is_really_open(lab):
    assert processor.processor().startswith(processor._model() + " (")
    assert "Stepping" not in processor.processor()
    lab.study()
    lab.run()
    with (lab.out / "replicates.parquet").open("rb"):
        assert "close it" in lab.run("--replicates", 40, status=1)
    assert len(lab.rows()) == 120
