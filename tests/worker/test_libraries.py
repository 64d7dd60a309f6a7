"""What libraries expect of a runner, with stand-ins. `real_libraries.py` has the libraries."""

import subprocess
import sys
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
import statsmodels.formula.api as smf

import simstudy
from tests.support.lab import assert_same


def run(lab, data, method, **keys):
    study = {"seed": 1, "replicates": 12, "data": data, "methods": {"A": method}} | keys
    return simstudy.run(study, out=lab.out, report=False, workers=1).replicates


def test_rng_has_all_that_an_ordinary_generator_has(lab):
    code = """
    import copy, pickle
    def look(data, rng):
        sequence = rng.bit_generator.seed_seq
        assert isinstance(sequence, np.random.SeedSequence)
        rng.spawn(2)
        rebuilt = np.random.SeedSequence(**sequence.state)  # as PyMC copies one
        assert (rebuilt.pool == sequence.pool).all() and "entropy" in repr(sequence)
        twins = [copy.deepcopy(rng), pickle.loads(pickle.dumps(rng)), rng]
        assert len({(one.random(), one.spawn(1)[0].random()) for one in twins}) == 1
        return {"x": sequence.n_children_spawned}
    """
    lab.study(code, methods={"A": "study.py:look"})
    assert set(lab.computed().x) == {3}


def test_a_scripts_setting_reaches_the_workers_and_counts_as_code(lab, monkeypatch):
    lab.write("site-packages/jax.dist-info/METADATA", "Name: jax\nVersion: 1")
    config = "values = {'jax_enable_x64': False}\n    update = values.__setitem__"
    lab.write("site-packages/jax.py", f"class config:\n    {config}")
    monkeypatch.syspath_prepend(lab.path / "site-packages")
    monkeypatch.setitem(sys.modules, "jax", None)  # so that the stand-in is forgotten afterwards
    del sys.modules["jax"]
    import jax

    for is_on in (True, False):
        jax.config.update("jax_enable_x64", is_on)
        rows = run(
            lab, lambda rng: rng.random(), lambda data: {"on": jax.config.values["jax_enable_x64"]}
        )
        assert set(rows.on) == {is_on}


def test_a_formula_in_a_script_finds_its_globals_and_they_count(lab, no_audit, monkeypatch):
    def fit(data):
        return {"x": smf.ols("y ~ I(np.log(x) * SCALE)", data).fit().params.iloc[1]}

    def draw(rng):
        return {"y": rng.normal(size=5), "x": range(1, 6)}

    slopes = []
    for scale in (1, 2):
        monkeypatch.setitem(globals(), "SCALE", scale)
        slopes.append(run(lab, draw, fit, replicates=2).x)
    np.testing.assert_allclose(slopes[0], 2 * slopes[1], equal_nan=False)


@dataclass
class Sample:
    x: float


class Pair(NamedTuple):
    x: float


@pytest.mark.parametrize("kind", [Sample, Pair])
def test_a_scripts_classes_serve_as_data_and_as_a_set_up_value(lab, kind, capsys):
    def study():
        return run(
            lab,
            lambda rng, setup: kind(rng.random() + setup.x),
            lambda data: {"x": data.x},
            setup=lambda: kind(5),
        )

    assert study().x.between(5, 6).all()
    study()
    assert "Nothing to compute" in capsys.readouterr().err


@pytest.mark.parametrize("source", ["lambda k: rng.random(k)", "rng.random"])
def test_data_that_are_drawn_on_demand_are_not_taken_for_fixed(lab, source):
    code = f"world = lambda rng: {source}\ntrial = lambda data: {{'x': data(3).max() < 2}}"
    lab.study(code, factors={}, data="study.py:world", methods={"A": "study.py:trial"})
    assert "one data set" not in lab.run()


def test_joblib_is_told_to_stay_in_the_worker(lab):
    code = "import os\nfit = lambda data: {'x': int(os.environ['JOBLIB_MULTIPROCESSING'])}"
    lab.study(code, methods={"A": "study.py:fit"})
    assert set(lab.computed().x) == {0}


def test_a_target_mcse_follows_a_derived_column(lab):
    lab.study(
        "extra = lambda rows: {'error': 2 * rows.x}",
        replicates={"until": {"mean": 0.05}, "max": 5000},
        methods={"A": "study.py:mean"},
        derive="study.py:extra",
        report=[{"kind": "mean", "of": "error"}],
    )
    lab.run()
    assert simstudy.load(lab.out).summary.mcse.between(0.035, 0.05).all()


def test_a_merge_in_derive_must_keep_the_index(lab):
    code = """
    def gap(rows):
        a, b = (rows[rows.method == name] for name in "AB")
        both = b{}.merge(a, on=["n", "replicate"]){}
        return {{"gap": both.x_x - both.x_y}}
    """
    lab.study(code.format("", ""), derive="study.py:gap")
    assert 'returned "gap" for 60 of the 120 rows' in lab.run(status=1)
    lab.study(code.format(".reset_index()", ".set_index('index')"), derive="study.py:gap")
    lab.run()
    rows = simstudy.load(lab.out).replicates
    assert rows.gap.notna().equals(rows.method == "B")


@pytest.mark.r
def test_rs_messages_are_shown_once_and_counted_but_are_no_warnings(lab):
    code = 'f <- function(data) { if (data[1] > 0) message("singular fit"); c(x = data[1]) }'
    lab.write("f.R", code)
    lab.study(methods={"A": "f.R:f"}, report=[{"kind": "mean", "of": "x", "drop_warned": True}])
    said = lab.cli("run", "study.yaml", input="").stderr
    count = (lab.rows().x > 0).sum()
    assert said.count("singular fit") == 1 and f"{count} × message: singular fit" in said
    assert "message: singular fit" in (lab.out / "report.html").read_text()
    assert set(lab.summary().replicates) == {30}


@pytest.mark.r
def test_a_function_or_formula_from_r_keeps_the_globals_of_its_own_file(lab):
    data = """
    BETA <- 2
    times <- function(x) BETA * x
    fixed <- function() list(f = times)
    draw <- function() { u <- runif(1); list(u = u, f = function(x) times(x) + 0 * u, model = u ~ times(1)) }
    """
    method = """
    BETA <- 0.9
    times <- eval <- paste <- function(...) 7  # which must not disturb the server either
    f <- function(data, setup) {
      c(a = data$f(1), b = setup$f(1), c = model.frame(data$model)[[2]], own = BETA)
    }
    """
    lab.write("data.R", data)
    lab.write("m.R", method)
    lab.study(factors={}, setup="data.R:fixed", data="data.R:draw", methods={"A": "m.R:f"})
    assert lab.computed().loc[:, "a":].drop_duplicates().to_numpy().tolist() == [[2, 2, 2, 0.9]]


@pytest.mark.r
def test_rs_durations_long_integers_and_kind_of_generator_keep_their_meaning(lab):
    code = """
    big <- structure(readBin(writeBin(c(0L, 1L), raw()), "double"), class = "integer64")
    draw <- function() list(wait = as.difftime(1.5, units = "mins"), big = big, u = runif(1))
    f <- function(data) c(data, kind = .Random.seed[1])
    """
    lab.write("f.R", code)
    python = (
        "g = lambda data: {'wait': data['wait'][0] / np.timedelta64(1, 's'), 'big': data['big']}"
    )
    lab.study(python, factors={}, data="f.R:draw", methods={"R": "f.R:f", "Python": "study.py:g"})
    rows = lab.computed()
    assert (set(rows.wait), set(rows.big)) == ({90}, {2**32})
    default = subprocess.check_output(["Rscript", "-e", "set.seed(1); cat(.Random.seed[1])"])
    assert set(rows.kind.dropna()) == {int(default)}


def test_a_step_gets_the_replicate_unless_something_else_fills_it(lab):
    code = """
    draw = lambda replicate: np.array([replicate])
    plain = lambda data, replicate: {"x": data[0], "y": replicate}
    many = lambda data, replicate: {"x": data[:, 0], "y": replicate}
    default = lambda data, replicate=-1: {"x": data[0], "y": replicate}
    """
    methods = {
        "plain": "study.py:plain",
        "many": {"use": "study.py:many", "batch": True},
        "default": "study.py:default",
        "given": {"use": "study.py:plain", "with": {"replicate": -1}},
    }
    lab.study(code, factors={}, replicates=102, data="study.py:draw", methods=methods)
    rows = lab.computed()
    assert (rows.x == rows.replicate).all()
    assert (rows.y == rows.replicate.where(rows.method.isin(["plain", "many"]), -1)).all()
    assert_same(rows, lab.computed("--workers", 1))
