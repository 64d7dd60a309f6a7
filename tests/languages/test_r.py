"""Steps written in R."""

import json
import os

import numpy as np
import psutil
import pytest

from tests.support.lab import EXAMPLES, assert_same, is_alive, wait_until

pytestmark = pytest.mark.r

ONE = {"factors": {"n": [5]}, "replicates": 12}
FITS = """
fit <- function(data) {
  print(summary(data)); message("noise"); system("echo more")
  model <- lm(y ~ x, data)
  list(p = t.test(data$x, data$y)$p.value, slope = coef(model)[2], all = unname(coef(model)))
}
"""
SAME_IN_PYTHON = """
import pandas as pd
from scipy import stats

def frame(rng, n):
    return pd.DataFrame(rng.normal(size=(n, 2)), columns=["x", "y"])

def fit(data):
    line = np.polyfit(data.x, data.y, 1)
    p = stats.ttest_ind(data.x, data.y, equal_var=False).pvalue
    return {"p": p, "slope": line[0], "all": line[::-1]}
"""
VALUES_IN_R = """
values <- function(n = 0) list(
  frame = data.frame(
    real = c(1.5, NA, -Inf), whole = c(1L, NA, 3L), flag = c(TRUE, NA, FALSE),
    text = c("é", NA, "Łódź"), arm = factor(c("b", "a", NA), c("b", "z", "a")),
    dose = ordered(c("low", "high", "low"), c("low", "high"))
  ),
  matrix = matrix(1:6, 2), named = c(a = 1, b = 2), one = 7L, yes = TRUE, none = NULL
)
draw <- function() c(values(), u = runif(1), model = list(lm(dist ~ speed, cars)), f = function() 1)
compare <- function(data) c(same = identical(data[1:6], values()), u = data$u)
use_model <- function(data) c(same = data$f() == 1 && inherits(data$model, "lm"), u = data$u)
"""
VALUES_IN_PYTHON = """
import pandas as pd

def values(rng):
    frame = pd.DataFrame({
        "real": [1.5, np.nan, -np.inf], "whole": pd.array([1, None, 3]),
        "flag": pd.array([True, None, False]), "text": ["é", None, "Łódź"],
        "arm": pd.Categorical(["b", "a", None], ["b", "z", "a"]),
        "dose": pd.Categorical(["low", "high", "low"], ["low", "high"], True),
    })
    return {"frame": frame, "matrix": np.array([[1, 3, 5], [2, 4, 6]]),
            "named": pd.Series({"a": 1.0, "b": 2.0}), "one": 7, "yes": True, "none": None,
            "u": rng.random()}

def compare(data, rng):
    known = values(rng)
    pd.testing.assert_frame_equal(data["frame"], known["frame"])
    pd.testing.assert_series_equal(data["named"], known["named"])
    np.testing.assert_array_equal(data["matrix"], known["matrix"], strict=True)
    same = [repr(data[name]) == repr(known[name]) for name in ("one", "yes", "none")]
    return {"same": all(same), "u": data["u"]}
"""
TROUBLE = """
trouble <- function(data, kind) {
  if (data[1] > 0.8) switch(kind,
    stop = stop("no fit"), warn = warning("near the edge"), quit = quit("no"),
    loop = repeat {}, kill = tools::pskill(Sys.getpid(), 9))
  c(x = data[1])
}
"""


def test_r_gives_the_answers_of_scipy_whatever_it_prints(lab):
    lab.write("fits.R", FITS)
    methods = {"R": "fits.R:fit", "Python": "study.py:fit"}
    lab.study(SAME_IN_PYTHON, **ONE, data="study.py:frame", methods=methods)
    assert not lab.cli("run", "study.yaml", "--no-report", env=os.environ).stdout
    ours, theirs = (
        rows[["p", "slope", "all[0]", "all[1]"]] for _, rows in lab.rows().groupby("method")
    )
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-10, equal_nan=False)


@pytest.mark.parametrize(
    ("data", "methods"),
    [
        ("study.py:values", {"R": "values.R:compare"}),
        ("values.R:draw", {"Python": "study.py:compare", "R": "values.R:use_model"}),
    ],
)
def test_values_arrive_intact(lab, data, methods):
    lab.write("values.R", VALUES_IN_R)
    lab.study(VALUES_IN_PYTHON, factors={}, data=data, methods=methods)
    lab.run()
    assert lab.rows().message.isna().all() and (lab.rows().same == 1).all()


def test_every_kind_of_step_draws_the_same_on_any_workers_and_in_replay(lab):
    lab.write(
        "all.R",
        """
        fixed <- function(n) list(truth = runif(1), big = n * n * 1e9)
        draw <- function(n, setup) runif(n) + setup$truth
        pick.one <- function(data, top.share = 1) sample(data, 1) * top.share
        block <- function(data) rowMeans(data)
        score <- function(result, setup) c(x = result - setup$truth, u = runif(1))
        """,
    )
    methods = {"A": "all.R:pick.one", "B": {"use": "all.R:block", "batch": True}}
    lab.study(setup="all.R:fixed", data="all.R:draw", score="all.R:score", methods=methods)
    lab.run("--workers", "2")
    rows = lab.rows()
    assert_same(rows, lab.computed("--workers", "1"))
    assert rows.x.between(0, 1).all() and rows.u.nunique() == len(rows) / 2
    flags = ["--method", "A", "--replicate", "7", "--at", "n=9"]
    stored = rows.query("method == 'A' and replicate == 7 and n == 9").x.item()
    assert repr(stored)[:6] in lab.cli("replay", "study.yaml", *flags).stdout


def test_trouble_marks_only_its_own_row(lab):
    lab.write("trouble.R", TROUBLE)
    statuses = {"stop": "error", "warn": "ok", "quit": "error", "loop": "timeout", "kill": "crash"}
    methods = {kind: {"use": "trouble.R:trouble", "with": {"kind": kind}} for kind in statuses}
    lab.study(**ONE, timeout=1, methods=methods)
    lab.run()
    rows = dict(list(lab.rows().set_index("replicate").groupby("method")))
    troubled = rows["warn"].x > 0.8
    assert 0 < troubled.sum() < 12
    for kind, status in statuses.items():
        assert rows[kind].status.tolist() == np.where(troubled, status, "ok").tolist()
        assert rows[kind].message.notna().equals(troubled)
    assert set(rows["stop"].message.dropna()) == {"RError: no fit (trouble.R:3)"}


def test_a_step_that_closes_all_connections_closes_only_its_own(lab):
    lab.write(
        "f.R",
        """
        closeAllConnections()
        f <- function(data) {
          kept <- textConnection("a")
          before <- nrow(showConnections())
          closeAllConnections()
          c(before = before, after = nrow(showConnections()))
        }
        """,
    )
    lab.study(**ONE, methods={"A": "f.R:f"})
    lab.run()
    assert lab.rows()[["status", "before", "after"]].to_numpy().tolist() == [["ok", 1, 0]] * 12


def test_an_r_that_ends_as_it_starts_stops_the_run(lab):
    lab.write(".Rprofile", 'quit("no", 3)\n')
    lab.write("f.R", "f <- function(data) c(x = 1)")
    lab.study(methods={"A": "f.R:f"})
    assert "status 3" in lab.refused("run", "study.yaml")


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("\nf <- function(data) c(x = 1))", "f.R:2"),
        ("\nlibrary(nowhere)", "f.R:2: there is no package called"),
        ("\n\nf <- function(data) nowhere::g(data)", 'f.R:3: R has no package "nowhere"'),
        ("ff <- function(data) 1", 'no function "f"'),
        ("f <- function(data, k) 1", 'nothing fills the parameter "k"'),
        ("k <- 0\nf <- function(data) c(x = k <<- k + 1)", "in a new process"),
    ],
)
def test_a_mistake_is_refused_with_its_place(lab, code, cause):
    lab.write("f.R", code)
    lab.study(methods={"A": "f.R:f"})
    assert cause in lab.refused("run", "study.yaml")


def test_a_data_function_that_seeds_itself_is_refused(lab):
    lab.write("f.R", "f <- function(n) { set.seed(1); rnorm(n) }")
    lab.study(data="f.R:f", methods={"A": "study.py:mean"})
    assert "same" in lab.refused("run", "study.yaml")


def test_without_r_the_error_says_how_to_get_it(lab):
    lab.write("f.R", "f <- function(data) c(x = 1)")
    lab.study(methods={"A": "f.R:f"})
    without = os.environ | {"SIMSTUDY_RSCRIPT": "/nowhere"}
    assert "Install R" in lab.refused("check", "study.yaml", env=without)


@pytest.mark.parametrize("path", ['"lib/k.R"', 'file.path("lib", "k.R")'])
def test_an_edit_of_a_sourced_file_recomputes_only_its_users(lab, path):
    lab.write("f.R", f"source({path})\nf <- function(data) c(x = k * mean(data))")
    lab.write("g.R", "g <- function(data) c(x = data[1])")
    lab.study(**ONE, methods={"F": "f.R:f", "G": "g.R:g", "Python": "study.py:mean"})
    runs = []
    for k in (1, 2):
        lab.write("lib/k.R", f"k <- {k}")
        lab.run()
        runs.append(lab.rows(with_seconds=True).set_index("method"))
    assert runs[1].x["F"].tolist() == (2 * runs[0].x["F"]).tolist()
    assert runs[1].drop("F").equals(runs[0].drop("F"))


@pytest.mark.linux
def test_no_r_outlives_a_killed_run(lab):
    lab.write("f.R", 'f <- function(data) { cat("", file = "busy"); repeat {} }')
    lab.study(methods={"A": "f.R:f"})
    process = lab.start()
    wait_until((lab.path / "busy").exists)
    sessions = [one for one in psutil.Process(process.pid).children(True) if one.name() == "R"]
    process.kill()
    process.wait()
    wait_until(lambda: not any(map(is_alive, sessions)), 3)
    assert sessions


def test_the_example_is_copied_whole_and_cox_is_unbiased(lab):
    lab.cli("new", "study", "--from", EXAMPLES / "cox.yaml")
    lab.cli("run", "study.yaml", "--replicates", "50")
    bias = lab.summary().query("measure == 'bias' and method == 'Cox'")
    assert len(bias) == 4 and (bias.value.abs() < 3.5 * bias.mcse).all()
    assert {"R", "R survival"} <= set(json.loads((lab.out / "run.json").read_text())["packages"])


def test_messages_name_the_file_that_r_cannot_open_and_the_definition_that_changed(lab):
    code = 'source("helpers.R")\nf <- function(data) c(x = read.csv("k.csv")$k)\n'
    lab.write("R/f.R", code)
    lab.study(methods={"R": "R/f.R:f"}, replicates=2)
    said = lab.refused("run", "study.yaml")
    assert "R/f.R:1: " in said and "cannot open file 'helpers.R'" in said
    lab.write("helpers.R", "")
    assert "cannot open file 'k.csv'" in lab.run(status=1)
    lab.write("R/f.R", code + "extra <- runif(1)")
    assert "because R/f.R:extra changed." in lab.cli("status", "study.yaml").stderr
