"""Killed, stopped and concurrent runs."""

import contextlib
import os
import random
import re
import signal
import time

import psutil
import pytest

import simstudy
from tests.support.lab import assert_same, is_alive, wait_until
from tools.soak import SLOW, soak


@pytest.fixture
def slow(lab):
    lab.study(SLOW, replicates=2000, methods={"A": "study.py:slow", "B": "study.py:noisy"})
    started = []

    def start():
        started.append(lab.start("--workers", "2", DELAY="0.02"))
        return started[-1]

    yield start
    for process in started:
        process.kill()


def stored_rows(lab):
    with contextlib.suppress(simstudy.InputError):
        return len(simstudy.load(lab.out).replicates)
    return 0


def gone(processes):
    return not any(map(is_alive, processes))


STOPS = [("SIGKILL", -9), ("SIGTERM", 1), ("SIGINT", 130)]


# On Windows one process can only kill another, by what it calls SIGTERM.
@pytest.mark.parametrize(("how", "status"), STOPS if os.name == "posix" else STOPS[1:2])
def test_a_stopped_run_keeps_its_work_and_resumes_to_the_same_rows(lab, slow, how, status):
    moments = random.Random(how)
    for _ in range(1 + (how == "SIGKILL")):
        enough, process = stored_rows(lab) + 100, slow()
        wait_until(lambda enough=enough: stored_rows(lab) > enough)
        time.sleep(moments.uniform(0, 1))
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(getattr(signal, how))
        assert process.wait() == status
        wait_until(lambda family=family: gone(family), seconds=3)
        assert len(family) >= 2
        assert "Traceback" not in process.stderr.read()
    reused = int(re.search(r"Reusing ([\d,]+) rows", lab.run())[1].replace(",", ""))
    assert 100 < reused < 8000
    assert lab.rows().equals(lab.computed())


@pytest.mark.parametrize("no_fork", ["", "1"])
def test_a_worker_stuck_in_compiled_code_dies_with_its_parent(lab, no_fork):
    lab.study(
        """
        import pathlib

        def stuck(data):
            pathlib.Path("stuck").touch()
            sum(range(10**15))  # which holds the interpreter's lock
        """,
        methods={"A": "study.py:stuck"},
    )
    process = lab.start(SIMSTUDY_NO_FORK=no_fork)
    wait_until((lab.path / "stuck").exists)
    family = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    wait_until(lambda: gone(family), seconds=3)
    assert family


@pytest.mark.linux
def test_a_live_run_can_be_reported_but_not_run_again(lab, slow):
    process = slow()
    wait_until(lambda: stored_rows(lab) > 100)
    assert "another simstudy run is using" in lab.refused("run", "study.yaml")
    done = re.search(r"partial: ([\d,]+) of 8,000 rows", lab.cli("report").stdout)[1]
    assert lab.summary().replicates.sum() == int(done.replace(",", ""))
    assert "partial" in (lab.out / "report.html").read_text()

    process.terminate()
    process.wait()
    partial = simstudy.load(lab.out).replicates.drop(columns="seconds")
    assert f"{len(partial):,} of 8,000 rows are stored" in process.stderr.read()
    whole = lab.computed()
    assert_same(whole.merge(partial[["n", "method", "replicate"]]), partial)


@pytest.mark.linux
def test_the_soak_in_brief():
    assert soak(3)["kills"] == 3
