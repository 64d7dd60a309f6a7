"""A beginner's slip gets one short message that names the cure."""

import pytest

CODE = """
def forgetful(rng, n):
    rng.normal(size=n)

def doubled(data):
    2 * data

def of_stage(twice):
    return {"x": twice.mean()}

def paused(data):
    breakpoint()
    return {"x": 1}

def misnamed(x):
    return {"x": x.mean()}

def whole(data):
    return type("Fit", (), {"params": data})()

def independent(data, rng):
    return {"x": 1 / int(rng.integers(2))}

def no_weights(data):
    return None

def weighted(data, weights, rng):
    return {"x": np.average(data, weights=weights) + 1 / int(rng.integers(2))}

def sometimes(data):
    return data if data[0] > 0 else None
"""
SLIPS = {
    "data with no return": (
        {"data": "study.py:forgetful"},
        2,
        'the data function, study.py:forgetful, returns nothing, so "data" is None',
    ),
    "a stage with no return": (
        {"stages": {"twice": "study.py:doubled"}, "methods": {"A": "study.py:of_stage"}},
        2,
        'study.py:doubled, returns nothing, so "twice" is None',
    ),
    "a breakpoint": ({"methods": {"A": "study.py:paused"}}, 1, "simstudy replay --pdb"),
    "a whole fit": ({"methods": {"A": "study.py:whole"}}, 2, '{"estimate": fit.params, "se"'),
    "x for data": ({"methods": {"A": "study.py:misnamed"}}, 2, 'rename it "data"'),
}


@pytest.mark.parametrize("command", ["check", "run"])
@pytest.mark.parametrize(("changes", "status", "cure"), SLIPS.values(), ids=SLIPS)
def test_a_slip_gets_one_short_message(lab, command, changes, status, cure):
    lab.study(CODE, **changes)
    said = lab.refused(command, "study.yaml", status=status)
    assert said.count(cure) == 1 and len(said.splitlines()) <= 3


@pytest.mark.parametrize(
    "changes",
    [
        {"data": "study.py:forgetful", "methods": {"A": "study.py:independent"}},
        {"stages": {"twice": "study.py:sometimes"}, "methods": {"A": "study.py:of_stage"}},
        {"stages": {"weights": "study.py:no_weights"}, "methods": {"A": "study.py:weighted"}},
    ],
    ids=["unused", "only sometimes", "understood"],
)
def test_a_none_that_may_be_meant_leaves_failures_as_rows(lab, changes):
    lab.study(CODE, **changes)
    lab.run()
    assert set(lab.rows().status) == {"ok", "error"}


def test_a_replay_stops_at_a_breakpoint(lab):
    lab.study(CODE, methods={"A": "study.py:paused"})
    row = "--method", "A", "--replicate", 1, "--at", "n=5"
    done = lab.cli("replay", "study.yaml", *row, input="p 1000 + len(data)\nc\n")
    assert "1005" in done.stdout + done.stderr


@pytest.mark.r
@pytest.mark.parametrize(
    ("value", "kind"), [("lm(data ~ 1)", "lm"), ("list(test = t.test(data))", "htest")]
)
def test_an_r_model_is_refused_with_what_to_return(lab, value, kind):
    lab.write("fit.R", f"fit <- function(data) {value}")
    lab.study(methods={"A": "fit.R:fit"})
    said = lab.refused("run", "study.yaml")
    assert said.count(f'returned a whole "{kind}" object. Return the numbers') == 1
