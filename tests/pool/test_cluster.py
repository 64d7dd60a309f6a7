"""A real Dask scheduler and workers, on 127.0.0.1."""

import signal
import socket
import subprocess
import sys
import time

import distributed
import pandas as pd
import psutil
import pytest

import simstudy
from tests.support.counted import Counted
from tests.support.lab import Lab, assert_same, wait_until
from tests.support.scratch import assert_right, write_study
from tests.support.troubled import (
    STATUSES,
    TROUBLE,
    assert_exactly_the_troubled_rows_failed,
    methods,
)

NO_DASHBOARD = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
WHERE = """
import os, time
import helper

OFFSET = float(open("data/offset.txt").read())

def where(data):
    time.sleep(0.01)
    return {"x": data.sum() + OFFSET + helper.K}
"""


# The command line, with limits so short that a test can sit them out. It leaves a mark
# when the first rows have come back.
IMPATIENT = """
import pathlib
from simstudy.pool import dask
dask._PATIENCE_SECONDS, dask._ASK_SECONDS, dask._CONNECT_SECONDS = 3, 0.1, 3
def outcome(*arguments, real=dask.DaskPool.outcome):
    if (found := real(*arguments)).rows:
        pathlib.Path("taken").touch()
    return found
dask.DaskPool.outcome = outcome
from simstudy.cli.main import main
main()
"""
# From that mark on, the workers are held up until the test lets them go. A shell looks for the
# marks, since simstudy would take them for data files if Python did.
HELD = """
import os
def held(data):
    if "ON_WORKER" in os.environ.copy():
        os.system('cd "$MARKS"; while [ -e take[n] -a ! -e g[o] ]; do touch held; sleep 0.05; done')
    return {"x": data.sum()}
"""


def tasks_done(address):
    with distributed.Client(address, set_as_default=False) as client:
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_outputs_equal_the_local_ones_although_a_worker_is_killed(lab, cluster):
    address, workers = cluster
    lab.write("helper.py", "K = 2")
    lab.write("data/offset.txt", "5")
    lab.study(WHERE, replicates=300, methods={"A": "study.py:where", "B": "study.py:noisy"})
    process = lab.start("--scheduler", address)
    wait_until(lambda: len(psutil.Process(workers[0].pid).children(recursive=True)) >= 2)
    assert process.poll() is None
    workers[0].kill()
    assert process.wait(120) == 0, process.stderr.read()
    rows = lab.rows()
    assert tasks_done(address) > 5
    assert_same(rows, lab.computed())


def test_failures_and_timeouts_mean_the_same(lab, cluster):
    lab.study(TROUBLE, replicates=12, timeout=1, methods=methods(*STATUSES))
    rows = lab.computed("--scheduler", cluster[0])
    assert_exactly_the_troubled_rows_failed(rows)
    assert_same(rows, lab.computed())
    assert all(worker.poll() is None for worker in cluster[1])


@pytest.mark.r
def test_r_steps_travel_with_their_sourced_files(lab, cluster):
    lab.write("lib/k.R", "k <- 2")
    lab.write(".Rprofile", "shift <- 5\n")
    code = "f <- function(data) c(x = sum(data) + k + shift + runif(1))"
    lab.write("f.R", f'source(file.path("lib", "k.R"))\n{code}')
    lab.study(methods={"A": "f.R:f"})
    rows = lab.computed("--scheduler", cluster[0])
    assert set(rows.status) == {"ok"}
    assert_same(rows, lab.computed())


def test_a_listed_folder_and_ones_own_package_travel(lab, cluster, monkeypatch):
    code = """
    import os
    from mine.tools import SHIFT
    FILES = sorted(name for name in os.listdir(".") if name.endswith(".csv"))
    def draw(rng):
        return np.loadtxt(rng.choice(FILES), ndmin=1) + SHIFT
    """
    study = Lab(lab.path / "study")
    for site in range(10):
        study.write(f"site{site}.csv", str(site))
    lab.write("src/mine/__init__.py", "")
    lab.write("src/mine/tools.py", "SHIFT = 100")
    monkeypatch.syspath_prepend(lab.path / "src")
    study.study(
        code, replicates=100, factors={}, data="study.py:draw", methods={"A": "study.py:mean"}
    )
    rows = study.computed("--scheduler", cluster[0])
    assert set(rows.x) == set(range(100, 110))
    assert_same(rows, study.computed())


@pytest.mark.parametrize(
    ("value", "named"),
    [
        ('"ON_WORKER" in os.environ.copy()', "the environment variable ON_WORKER"),
        ('len(os.popen("cat k.t*").read())', "a subprocess or compiled code opens"),
    ],
)
def test_other_numbers_than_at_home_stop_the_run(lab, cluster, value, named):
    lab.write("k.txt", "1")
    lab.study(
        f"import os\nfit = lambda data: {{'x': data[0] + ({value})}}", methods={"A": "study.py:fit"}
    )
    said = lab.run("--scheduler", cluster[0], status=2)
    assert 'gives other "x" on the cluster' in said and named in said
    assert "holds no results" in lab.refused("report", lab.out)


def test_a_worker_must_share_the_variables_that_the_study_reads(lab, cluster, monkeypatch):
    code = "import os\nfit = lambda data: {'x': min(data[0], 9 + int(os.getenv('ON_WORKER', 0)))}"
    lab.study(code, methods={"A": "study.py:fit"})
    said = lab.run("--scheduler", cluster[0], status=2)
    assert "the environment variable ON_WORKER, which a Dask worker does not share" in said
    monkeypatch.setenv("ON_WORKER", "1")
    assert "Computing 60 rows" in lab.run("--scheduler", cluster[0])
    assert "Nothing to compute" in lab.run()


@pytest.mark.linux
def test_workers_share_a_scratch_file_only_outside_the_studys_folder(lab, cluster):
    write_study(lab, "study.py:by_program")
    assert "turns" not in lab.run("--scheduler", cluster[0])
    assert_right(lab)
    write_study(lab, {"use": "study.py:by_program", "with": {"name": str(lab.path / "input.txt")}})
    assert "Dask workers cannot take turns" in lab.run("--scheduler", cluster[0], status=2)


def test_an_unreachable_scheduler_is_named(lab):
    lab.study()
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        said = lab.refused("run", "study.yaml", "--scheduler", address)
    assert f"cannot reach the Dask scheduler at {address}" in said


def test_the_callers_own_client_works_over_tls_and_stays_open(lab):
    def where(data):
        return {"x": data.sum()}

    study = {
        "seed": 1,
        "replicates": 2000,
        "data": lambda rng: rng.random(3),
        "methods": {"A": where},
    }
    quiet = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": NO_DASHBOARD,
    }
    with (
        distributed.LocalCluster(n_workers=1, security=True, **quiet) as cluster,
        distributed.Client(cluster) as client,
    ):
        assert cluster.scheduler_address.startswith("tls://127.0.0.1")
        rows = simstudy.run(study, client=client, out=lab.out, report=False).replicates
        assert client.run(lambda dask_worker: dask_worker.state.executed_count).popitem()[1] > 1
        assert client.submit(abs, -1).result() == 1
    assert rows.x.equals(simstudy.run(study, out=lab.path / "local", report=False).replicates.x)


def test_files_that_only_some_conditions_seek_travel_too(lab, cluster):
    code = """
    import os, pyarrow.parquet as pq
    def read(data, n):
        if n == 6:
            return {"x": np.loadtxt("k.txt")}
        if n == 7:
            return {"x": pq.read_table("k." + "parquet")[0][0].as_py()}
        return {"x": os.path.exists("flag") if n == 8 else 1}
    """
    lab.study(code, replicates=20, factors={"n": [5, 6, 7, 8, 9]}, methods={"A": "study.py:read"})
    lab.write("k.txt", "1")
    lab.write("flag", "")
    pd.DataFrame({"k": [1]}).to_parquet(lab.path / "k.parquet")
    lab.run("--scheduler", cluster[0])
    assert lab.rows().x.tolist() == [1] * 100
    assert "Nothing to compute" in lab.run("--scheduler", cluster[0])


SAVING = """
import os, pathlib, time
def save(data, n, replicate):
    time.sleep(0.01)
    folder = pathlib.Path("fits", f"n{n}")
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / f"{replicate}.npy", data)
    os.system(f"echo {data[0]} > ready/{n}-{replicate}.txt; echo {n} {replicate} >> shell-{n}.log")
    with open("calls.log", "a") as log:
        print(n, replicate, file=log)
    pathlib.Path("..", "latest").write_text(f"<{replicate}>")
    return {"x": data.sum() + float(open("k.txt").read())}
"""


def saved_files(study):
    """Each file's lines, sorted since those of a log come in any order."""
    files = [path for path in study.path.rglob("*") if path.is_file()]
    named = {path.relative_to(study.path): path for path in files}
    return {
        str(name): sorted(path.read_bytes().splitlines())
        for name, path in named.items()
        if not name.parts[0].startswith(("unbroken", "__pycache__"))
    }


@pytest.mark.linux
def test_saved_files_come_home_as_in_a_local_run(lab, cluster, monkeypatch):
    # The audit saves files too, for a sample of rows that differs from run to run.
    monkeypatch.setattr("simstudy.audit.of_run.RunAudit.finish", lambda *_: None)
    monkeypatch.setattr("simstudy.audit.of_run._LONG_SECONDS", float("inf"))
    local, remote = Lab(lab.path / "local" / "study"), Lab(lab.path / "remote" / "study")
    for study in (local, remote):
        study.write("k.txt", "1")
        study.write("ready/notes", "")
    shipped = (remote.path / "k.txt").stat().st_mtime_ns
    for seed in (1, 2):  # the second run finds the files of the first
        for study in (local, remote):
            study.study(SAVING, seed=seed, methods={"A": "study.py:save"})
        assert_same(remote.computed("--scheduler", cluster[0]), local.computed())
        files = saved_files(remote)
        assert files == saved_files(local)
        assert len(files["calls.log"]) == 60 * seed and "fits/n9/30.npy" in files
        assert (remote.path.parent / "latest").read_text()[1:-1].isdigit()
    assert (remote.path / "k.txt").stat().st_mtime_ns == shipped


@pytest.mark.linux
def test_a_worker_does_not_pile_up_the_files_that_it_has_sent(lab, cluster):
    code = """
    import os
    def save(data, replicate):
        for part in range(100):
            open(f"{replicate}-{part}.out", "w").close()
        if "ON_WORKER" in os.environ.copy():
            os.system(f"ls | wc -l > {replicate}.count; sleep 0.05")
        return {"x": data.sum()}
    """
    lab.study(code, replicates=50, factors={"n": [5]}, methods={"A": "study.py:save"})
    lab.run("--scheduler", cluster[0])
    assert len(list(lab.path.glob("*.out"))) == 5000
    counts = [int(file.read_text()) for file in lab.path.glob("*.count")]
    assert len(counts) > 40 and max(counts) < 2000


def test_a_set_up_value_travels_once_and_not_with_each_task(lab, cluster):
    code = """
    import time
    make = lambda rng: rng.random(2_500_000)
    def pick(data, setup, rng):
        time.sleep(0.02)
        return {"x": rng.choice(setup)}
    """
    lab.study(code, setup="study.py:make", methods={"A": "study.py:pick"})
    with distributed.Client(cluster[0], set_as_default=False) as client:
        lab.run("--scheduler", cluster[0])
        moved = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
        tasks = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(tasks.values()) > 5
    # The 20 MB go to the second worker. On a busy machine Dask has been seen to send them twice.
    assert 19e6 < sum(moved.values()) < 41e6


@pytest.fixture
def impatient(lab, monkeypatch):
    """Starts a run of the held-up study in its own process, so that a hang fails the test."""
    monkeypatch.setenv("MARKS", str(lab.path))
    lab.study(HELD, methods={"A": "study.py:held"})
    runs = []

    def start(address, prelude=""):
        command = [sys.executable, "-c", prelude + IMPATIENT, "run", "study.yaml", "--no-report"]
        command += ["--scheduler", address]
        runs.append(subprocess.Popen(command, cwd=lab.path, stderr=subprocess.PIPE, text=True))
        return runs[-1]

    yield start
    (lab.path / "go").touch()
    for run in runs:
        run.kill()
        run.wait()


def last_words(run, status=1):
    said = run.communicate(timeout=45)[1]
    assert run.returncode == status and "Traceback" not in said, said
    return said


@pytest.mark.linux
@pytest.mark.parametrize(
    ("mishap", "message"),
    [
        ("the scheduler dies", "failed"),
        ("the scheduler freezes", "has not answered for 3.0 s"),
        ("the worker dies", "has had no workers for 3.0 s"),
        ("the task keeps losing its worker", "lost its worker each time it was tried (1 in all)"),
    ],
)
def test_a_lost_cluster_ends_the_run_and_its_rows_are_kept(
    lab, bare_cluster, impatient, mishap, message
):
    address, scheduler, add_worker = bare_cluster
    worker, run = add_worker(), impatient(address)
    wait_until(lambda: (lab.path / "held").exists() or run.poll() is not None)
    if mishap == "the scheduler dies":
        scheduler.kill()
    elif mishap == "the scheduler freezes":
        scheduler.send_signal(signal.SIGSTOP)
    else:
        if mishap == "the task keeps losing its worker":  # one death then uses up Dask's tries
            with distributed.Client(address, set_as_default=False) as client:
                client.run_on_scheduler(
                    lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 0)
                )
        worker.kill()
    said = last_words(run)
    # On a busy machine, Dask may drop its connection to a frozen scheduler before the run gives up.
    dask_was_first = mishap == "the scheduler freezes" and "lost the connection" in said
    assert f"the Dask cluster at {address} {'failed' if dask_was_first else message}" in said
    assert "rows are stored" in said and 0 < len(simstudy.load(lab.out).replicates) < 60


@pytest.mark.linux
def test_neither_a_late_first_worker_nor_a_long_task_ends_the_run(lab, bare_cluster, impatient):
    address, _, add_worker = bare_cluster
    run = impatient(address)
    assert any("no workers yet" in line for line in run.stderr)
    time.sleep(5)  # longer than the run's patience, as is the next pause
    add_worker()
    wait_until(lambda: (lab.path / "held").exists() or run.poll() is not None)
    time.sleep(5)
    (lab.path / "go").touch()
    assert "All 60 rows" in last_words(run, status=0)


@pytest.mark.linux
def test_a_scheduler_that_is_frozen_from_the_start_is_named(bare_cluster, impatient):
    address, scheduler, _ = bare_cluster
    scheduler.send_signal(signal.SIGSTOP)
    assert f"cannot reach the Dask scheduler at {address}" in last_words(impatient(address), 2)


@pytest.mark.linux
def test_a_connection_that_drops_while_a_result_is_fetched_ends_the_run(bare_cluster, impatient):
    """The scheduler and its worker stay up, so that no time limit would notice."""
    drop = """
import distributed
async def dropped(*_, **__):
    raise distributed.comm.CommClosedError("dropped")
distributed.Client._gather_remote = dropped
"""
    address, _, add_worker = bare_cluster
    add_worker()
    assert "failed (CommClosedError: dropped)" in last_words(impatient(address, drop))


def test_a_cluster_spares_rows_and_uses_stored_values(lab, cluster):
    study, flags = Counted(lab, stored=["fill", "fit", "whole"]), ("--scheduler", cluster[0])
    lab.config(**study.config)
    lab.run(*flags)
    before = lab.rows(with_seconds=True)
    study.edit("    return x\n", "    return x + (replicate == 9)\n")
    lab.run(*flags)
    study.edit('{"x": result', '{"x": 1 + result')
    lab.run(*flags)
    is_refitted = lab.rows(with_seconds=True).seconds != before.seconds
    assert is_refitted.equals(before.replicate == 9)
    assert_same(lab.rows(), lab.computed())
