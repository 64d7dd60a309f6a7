"""Timing, and the rows that benchmarks print."""

import contextlib
import operator
import os
import subprocess
import tempfile
import time
from typing import NamedTuple

import psutil


class Row(NamedTuple):
    """A result that misses its floor fails the command. An aim is only printed."""

    what: str
    result: str
    floor: str = ""
    holds: bool | None = None
    detail: str = ""
    aim: str = ""


def at_least(what, ratio, floor, detail="", aim=None):
    return _bounded(what, ratio, operator.ge, floor, aim, "×", detail)


def at_most(what, value, floor, unit, detail="", aim=None):
    return _bounded(what, value, operator.le, floor, aim, unit, detail)


def _bounded(what, value, meets, floor, aim, unit, detail):
    row = Row(what, f"{value:.{3 if unit == '×' else 4}g}{unit}", detail=detail)
    if floor is not None:
        sign = "≥" if meets is operator.ge else "≤"
        row = row._replace(floor=f"{sign} {floor:g}{unit}", holds=bool(meets(value, floor)))
    if aim is not None:
        row = row._replace(aim=f"aim {aim:g}{unit}, {'met' if meets(value, aim) else 'not met'}")
    return row


def skipped(what, peer):
    return Row(what, "skipped", detail=f"{peer} is not installed")


def fastest(works, rounds):
    """Each function's least time and its result. They take turns, so that drift hits all alike."""
    best = [(float("inf"), None)] * len(works)
    for _ in range(rounds):
        for index, work in enumerate(works):
            started = time.perf_counter()
            result = work()
            if (seconds := time.perf_counter() - started) < best[index][0]:
                best[index] = seconds, result
    return best


@contextlib.contextmanager
def one_core():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def run(command, folder):
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def cpu_seconds(command, folder):
    """Run a command, and return the CPU time of all its processes."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        _, status, used = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        assert process.returncode == 0, log.read().decode()
    return used.ru_utime + used.ru_stime


def peak_megabytes(command, folder):
    """Run a command, and return the most memory that any one of its processes held."""
    peak = 0
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen(command, cwd=folder, stdout=log, stderr=log)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error, OSError, IndexError):
                for one in [process, *process.children(recursive=True)]:
                    with open(f"/proc/{one.pid}/status") as status:  # noqa: PTH123
                        peak = max(peak, int(status.read().split("VmHWM:")[1].split()[0]))
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(0.25)
        log.seek(0)
        assert process.returncode == 0, log.read().decode()
    return peak / 1000
