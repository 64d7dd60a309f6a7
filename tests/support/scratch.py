"""A study whose methods write a file and then use it."""

from tests.support.lab import assert_same

CODE = """
import os, pathlib, subprocess, tempfile, time

def by_program(data, name="input.txt", pause=0.02):
    np.savetxt(name, data)
    command = f"sleep {pause}; head -n 1 {name}"
    return {"x": float(subprocess.check_output(command, shell=True) or "nan")}

def read_back(data):
    pathlib.Path("input.txt").write_text(repr(float(data[0])))
    time.sleep(0.02)
    return {"x": float(pathlib.Path("input.txt").read_text())}

def when_two_are_up(rng, n):
    os.system("touch up-$PPID; until [ $(ls up-* | wc -l) -gt 1 ]; do sleep 0.02; done")
    return sample(rng, n)

def first(data):
    return {"x": data[0]}
"""
IN_R = """
by_program <- function(data) {
  writeLines(sprintf("%a", data[1]), connection <- file("input.txt"))
  close(connection)
  list(x = as.numeric(system("sleep 0.02; cat input.txt", intern = TRUE)))
}
read_back <- function(data) {
  saveRDS(data, "input.txt")
  Sys.sleep(0.02)
  list(x = readRDS("input.txt")[1])
}
"""


def write_study(lab, step, code="", **changes):
    lab.write("fit.R", IN_R)
    changes = {"replicates": 15, "methods": {"A": step, "Plain": "study.py:first"}} | changes
    lab.study(CODE + code, **changes)


def assert_right(lab):
    """Each row of A has the first value of its own data, which Plain gets without a file."""
    rows = lab.rows().set_index("method")
    assert_same(rows.loc["A"], rows.loc["Plain"])
