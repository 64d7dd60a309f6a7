"""A real Dask scheduler and workers, on 127.0.0.1."""

import json
import socket
import subprocess
import sys

import distributed
import pandas as pd
import psutil
import pytest

import simstudy
from tests.lab import Lab, assert_same, wait_until
from tests.test_failures import STATUSES, TROUBLE, assert_exactly_the_troubled_rows_failed, methods

NO_DASHBOARD = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
WHERE = """
import os, time
import helper

OFFSET = float(open("data/offset.txt").read())

def where(data):
    time.sleep(0.01)
    return {"x": data.sum() + OFFSET + helper.K}
"""


@pytest.fixture
def cluster(tmp_path_factory, monkeypatch):
    folder, processes = tmp_path_factory.mktemp("cluster"), []
    file = folder / "scheduler.json"

    def start(*arguments):
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
        ]
        command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", str(file)]
        processes.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))

    try:
        with monkeypatch.context() as patch:
            patch.setenv("ON_WORKER", "1")
            start("scheduler", "--port", "0")
            start("worker", "--nthreads", "1", "--no-nanny")
            start("worker", "--nthreads", "1", "--no-nanny")
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        yield json.loads(file.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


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
        ('"ON_WORKER" in os.environ', "the environment variable ON_WORKER"),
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
    assert 19e6 < sum(moved.values()) < 21e6, "20 MB goes to the second worker, once"
