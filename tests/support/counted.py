"""A study with stages that counts its calls, in Python and in R, for the tests of reuse."""

from collections import Counter

from tests.support.lab import assert_same

N = 12
PYTHON = """
import os, time, warnings
import numpy as np

def note(step):
    with open("calls.log", "a") as log:
        log.write(step + "\\n")

def draw(rng, replicate):
    note("draw")
    x = rng.normal(size=6)
    return x

def fill(data, rng, replicate):
    note("fill")
    y = data[:4] + rng.normal()
    return y

def fit(filled, rng, replicate):
    note("fit")
    time.sleep(0.002)
    return float(np.sum(filled) + rng.normal())

def whole(data):
    note("whole")
    time.sleep(0.002)
    return float(np.sum(data))

def score(result):
    note("score")
    return {"x": result}
"""
# In R a step's name in a string would count as a use of it, so the steps go by number.
STEPS = ["draw", "fill", "fit", "whole", "score", "other"]
R = """
note <- function(k) cat(k, "\\n", file = "calls.log", append = TRUE)

draw <- function(replicate) {
  note(0)
  x <- rnorm(6)
  return(x)
}

fill <- function(data, replicate) {
  note(1)
  y <- data[1:4] + rnorm(1)
  return(y)
}

fit <- function(filled, replicate) {
  note(2)
  Sys.sleep(0.002)
  sum(filled) + rnorm(1)
}

whole <- function(data) {
  note(3)
  Sys.sleep(0.002)
  sum(data)
}

score <- function(result) {
  note(4)
  list(x = result)
}
"""


def skip_audits(monkeypatch):
    """An audit would hide a wrong reuse, and add calls of its own."""
    monkeypatch.setattr("simstudy.audit.of_run.RunAudit.of_stored", lambda *_: ({}, set()))
    monkeypatch.setattr("simstudy.audit.of_run.RunAudit.of_values", lambda *_: {})
    monkeypatch.setattr("simstudy.audit.of_run.RunAudit.finish", lambda *_: None)


class Counted:
    """The steps named in `stored` have `store: true`."""

    def __init__(self, lab, file="steps.py", stored=()):
        self.lab, self._file, self._stored = lab, file, stored
        lab.write(file, PYTHON if file.endswith(".py") else R)
        self.config = {
            "replicates": N,
            "factors": {},
            "data": self.step("draw"),
            "stages": {"filled": self.step("fill")},
            "methods": {"Fit": self.step("fit"), "Whole": self.step("whole")},
            "score": f"{file}:score",
        }

    def step(self, name, **keys):
        return {"use": f"{self._file}:{name}", "store": name in self._stored, **keys}

    def edit(self, old, new):
        text = (self.lab.path / self._file).read_text()
        assert text.count(old) == 1
        (self.lab.path / self._file).write_text(text.replace(old, new))

    def append(self, text):
        with (self.lab.path / self._file).open("a") as file:
            file.write(f"\n{text}\n")

    def calls(self, *flags):
        """Run the study, and count the calls of each step."""
        self.lab.config(**self.config)
        (log := self.lab.path / "calls.log").write_text("")
        self.said = self.lab.run("--workers", 1, *flags)
        return Counter(
            STEPS[int(word)] if word.isdigit() else word for word in log.read_text().split()
        )

    def calls_to_revise(self, *flags):
        """Count the calls of a run, which must leave the rows that a fresh one gives."""
        counts = self.calls(*flags)
        rows = [self.lab.rows(), self.lab.computed("--workers", 1)]
        for table in rows:  # an edit moves the lines that messages name
            table["message"] = table["message"].str.replace(r":\d+", "", regex=True)
        assert_same(*rows)
        return counts
