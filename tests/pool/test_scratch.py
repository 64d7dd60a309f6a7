"""Steps that write a file and then use it, as for an outside program."""

import pytest

from tests.support.lab import KILL, wait_until
from tests.support.scratch import CODE, assert_right, write_study

pytestmark = pytest.mark.linux

TURNS = "take turns"
STEPS = [
    "study.py:by_program",
    "study.py:read_back",
    pytest.param("fit.R:by_program", marks=pytest.mark.r),
    pytest.param("fit.R:read_back", marks=pytest.mark.r),
]


@pytest.mark.parametrize("step", STEPS)
def test_workers_take_turns_at_a_scratch_file(lab, step):
    write_study(lab, step, data="study.py:when_two_are_up")
    said = lab.run("--workers", 2)
    assert said.count(TURNS) == 1 and "input.txt" in said and "temporary folder" in said
    assert_right(lab)


def test_one_worker_takes_turns_with_the_audit_and_says_nothing(lab, monkeypatch):
    monkeypatch.setattr("simstudy.audit.of_run._LONG_SECONDS", 0)
    monkeypatch.setattr("simstudy.audit.of_run._FIRST_SECONDS", 0)
    write_study(lab, "study.py:by_program", replicates=40)
    assert TURNS not in lab.run("--workers", 1)
    assert_right(lab)


def test_a_wait_for_a_turn_is_no_timeout(lab):
    step = {"use": "study.py:by_program", "with": {"pause": 0.4}}
    write_study(lab, step, replicates=2, factors={"n": [3, 4, 5]}, timeout=1.5)
    lab.run("--workers", 6)
    assert_right(lab)


def test_set_ups_take_turns_too(lab):
    code = "fixed = lambda n: by_program(np.array([n]), pause=0.3)\nfit = lambda setup: setup"
    lab.study(CODE + code, setup="study.py:fixed", methods={"A": "study.py:fit"}, replicates=2)
    lab.run("--workers", 2)
    assert list(lab.rows().x) == [5, 5, 9, 9]


def test_no_spoilt_row_is_ever_stored(lab):
    step = {"use": "study.py:by_program", "with": {"pause": 0.1}}
    write_study(lab, step, data="study.py:when_two_are_up", replicates=10)
    process = lab.start("--workers", "2")
    wait_until(lambda: any(lab.out.glob(".cache/log/*/*.parquet")))
    process.kill()
    process.communicate()
    assert "stale" not in lab.run("--workers", 1)
    assert_right(lab)


@pytest.mark.parametrize("step", STEPS[::2])
def test_shards_refuse_a_scratch_file(lab, step):
    write_study(lab, step)
    for job in [lab.start("--shard", f"{number}/2", "--workers", "1") for number in (1, 2)]:
        said = job.communicate()[1]
        assert job.returncode == 2 and "input.txt" in said and "cannot take turns" in said
    assert "Computing 60 rows" in lab.run("--workers", 1)


def test_a_killed_shard_leaves_no_row_that_used_a_scratch_file(lab):
    code = """
def stalls(data, replicate):
    if replicate > 1 and "STALL" in os.environ.copy():
        os.system("sleep 2; touch stalle'd'; sleep 99")
    return by_program(data)
"""
    write_study(lab, "study.py:stalls", code, replicates=4, factors={"n": [5]})
    job = lab.start("--shard", "1/2", "--workers", "1", STALL="1")
    wait_until((lab.path / "stalled").exists)
    job.send_signal(KILL)
    job.communicate()
    assert "Computing 8 rows" in lab.run("--workers", 1)


HARMLESS = """
import filelock, pandas as pd
np.savetxt("on-import.txt", [1])

def harmless(data, n, replicate):
    pd.DataFrame({"x": data}).to_csv("log.csv", mode="a")
    with filelock.FileLock("guard"), open("shared.log", "a") as log:
        print(replicate, file=log)
    pathlib.Path(f"status-{os.getpid()}").write_text("busy")
    os.replace(f"status-{os.getpid()}", "status")
    with tempfile.TemporaryDirectory() as folder:
        by_program(data, f"{folder}/input.txt", 0)
    by_program(data, f"process-{os.getpid()}.txt", 0)
    result = by_program(data, f"input-{n}-{replicate}.txt")
    pathlib.Path("latest.txt").write_text("which nothing reads")
    return result
"""
HARMLESS_IN_R = """
harmless <- function(data, n, replicate) {
  cat(replicate, "\\n", file = "shared.log", append = TRUE)
  for (name in c(file.path(tempdir(), "input.txt"), paste0("input-", n, "-", replicate))) {
    writeLines(sprintf("%a", data[1]), name)
    x <- as.numeric(system2("cat", name, stdout = TRUE))
  }
  writeLines("which nothing reads", "latest.txt")
  list(x = x)
}
"""


@pytest.mark.parametrize("file", ["study.py", pytest.param("harmless.R", marks=pytest.mark.r)])
def test_other_files_that_steps_write_are_no_scratch_files(lab, file):
    lab.write("harmless.R", HARMLESS_IN_R)
    write_study(lab, f"{file}:harmless", HARMLESS)
    assert TURNS not in lab.run("--workers", 2)
    assert_right(lab)
    lab.run("--shard", "1/2", "--workers", 2, "--out", "array")
    assert "Reusing 30 rows" in lab.run("--out", "array")
