import gc
import shutil
import signal
import sys

import pytest
import scipy.linalg  # noqa: F401 - loads the BLAS libraries, so that they can be limited
from hypothesis import settings
from threadpoolctl import threadpool_limits

from tests.support.clusters import bare_cluster, cluster  # noqa: F401
from tests.support.lab import Lab

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # as the command line does, for the commands that run in this process
threadpool_limits(1)  # each core has a process of tests already
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell ignores it for a background job


def pytest_runtest_setup(item):
    if item.get_closest_marker("linux") and sys.platform != "linux":
        pytest.skip("needs Linux's signals, limits or C library")
    if item.get_closest_marker("r") and not shutil.which("Rscript"):
        pytest.skip("needs R, with its survival package")


@pytest.fixture(autouse=True, scope="session")
def shared_servers():
    with pytest.MonkeyPatch.context() as patch:
        if sys.platform == "linux":
            from tests.support.shared_launcher import SharedLauncher

            patch.setattr("simstudy.pool.forking.ForkLauncher", SharedLauncher)
        yield


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture
def no_audit(monkeypatch):
    """The audit would hide a fault in the fingerprints. Each run must then be as `status` said."""
    monkeypatch.setattr(Lab, "checks_status", True)
    monkeypatch.setattr("simstudy.audit.of_run.RunAudit.of_stored", lambda *_: ({}, set()))
