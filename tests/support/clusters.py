"""Fixtures for a real Dask scheduler and workers, on 127.0.0.1."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.lab import wait_until


@pytest.fixture
def cluster(bare_cluster):
    address, _, add_worker = bare_cluster
    return address, [add_worker(), add_worker()]


@pytest.fixture
def bare_cluster(tmp_path_factory):
    """A scheduler's address, its process, and a function that starts a worker."""
    if os.name == "nt" and "WINEPREFIX" in os.environ:
        pytest.skip("Dask starts only once the clock repeats a reading, and Wine's is too fine")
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
        variables = os.environ | {"ON_WORKER": "1"}
        processes.append(
            subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL, env=variables)
        )
        return processes[-1]

    try:
        scheduler = start("scheduler", "--port", "0")
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        yield address, scheduler, lambda: start("worker", "--nthreads", "1", "--no-nanny")
    finally:
        for process in processes:
            process.kill()
            process.wait()
