"""What a config may say, and what the user hears when it is wrong."""

import pytest

from simstudy.api.locating import read_study
from tests.support.lab import CODE, assert_same

GOOD = """\
seed: 7
replicates: 3
factors:
  n: [5, 9]
data: {use: "study.py:sample"}
methods:
  A: {use: "study.py:mean"}
  B: {use: "study.py:noisy", with: {scale: 2}}
report:
  - {kind: mean, of: x}
"""
RATE = "{kind: rate, of: x, over: shift}"


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("replicates:", "replicats:", 2, 'unknown key "replicats". Did you mean "replicates"?'),
        ("seed: 7", "seed: 7\nseed: 8", 2, 'duplicate key "seed"'),
        ("[5, 9]", "[5, 9]\n  shfit: [1]", 5, 'takes the factor "shfit". Did you mean "shift"?'),
        ("scale: 2", "scal: 2", 8, 'no parameter "scal". Did you mean "scale"?'),
        ("[5, 9]", "[5, 9]\n  scale: [1]", 9, '"scale" is in both'),
        ("  n: [5, 9]", "  shift: [1]", 5, 'nothing fills the parameter "n"'),
        ("[5, 9]", "[]", 4, "no levels"),
        ("[5, 9]", "[5, 5.0]", 4, "repeated"),
        ("[5, 9]", "[5, 9]\n  value: [1]", 5, 'cannot be called "value"'),
        ("[5, 9]", "[5, 9]\n  rng: [1]", 5, 'cannot be called "rng"'),
        ("replicates: 3", "replicates: true", 2, "whole number"),
        ("study.py:mean", "stdy.py:mean", 7, 'Did you mean "study.py"?'),
        ("study.py:mean", "study.py:maen", 7, 'Did you mean "mean"?'),
        ("study.py:mean", "broken.py:mean", 7, "broken.py:2: SyntaxError"),
        ("study.py:mean", "study.py:clash", 7, 'the output "n" has the name of a factor'),
        ("study.py:mean", "study.py:status", 7, 'the output "status" has the name of a column'),
        ("of: x", "of: xx", 10, 'output called "xx". Did you mean "x"?'),
        ("kind: mean", "kind: maen", 10, 'Did you mean "mean"?'),
        ("  n: [5, 9]", "\tn: [5, 9]", 4, "not tabs"),
        ("replicates: 3", "replicates: 1e9", 2, "The limit is 1,000,000,000"),
    ],
)
def test_a_mistake_is_named_with_its_line(lab, old, new, line, cause):
    lab.write(
        "study.py", CODE + "clash = lambda data: {'n': 1}\nstatus = lambda data: {'status': 1}"
    )
    lab.write("broken.py", "x = 1\ndef mean(:\n")
    lab.write("study.yaml", GOOD.replace(old, new).replace("replicates: 3", "replicates: 1e7"))
    messages = lab.refused("run", "study.yaml").splitlines()
    assert any(f"study.yaml:{line}: " in one and cause in one for one in messages), messages
    assert not (lab.out / "replicates.parquet").exists()


@pytest.mark.parametrize(
    ("old", "new", "cure"),
    [
        ("[5, 9]", "[10 30]", "put commas between them: [10, 30]"),
        ("of: x", "of: x, rows: [n method]", "put commas between them: [n, method]"),
        ("seed: 7", "seed: 7\ninclude: base.yaml", 'unknown key "include". Remove it, or choose'),
    ],
)
def test_a_beginners_mistake_gets_one_message_with_its_cure(lab, old, new, cure):
    lab.study()
    lab.write("study.yaml", GOOD.replace(old, new))
    (message,) = lab.refused("check", "study.yaml").splitlines()
    assert cure in message


def test_a_level_may_have_a_space(lab):
    lab.write("study.yaml", GOOD.replace("[5, 9]", '[model 1, "10 30"]'))
    assert read_study(lab.path / "study.yaml").study.levels == {"n": ["model 1", "10 30"]}


@pytest.mark.parametrize(
    ("levels", "cause"), [("[0, 1]", "positive"), ("[a, b]", "numeric"), ("[1]", "single level")]
)
def test_a_rate_needs_two_positive_levels(lab, levels, cause):
    lab.write("study.py", CODE)
    text = GOOD.replace("{kind: mean, of: x}", RATE)
    lab.write("study.yaml", text.replace("[5, 9]", f"[5]\n  shift: {levels}"))
    message = lab.refused("run", "study.yaml")
    assert 'a rate over "shift"' in message
    assert cause in message


def test_mistakes_are_reported_together(lab):
    lab.write("study.py", CODE)
    lab.write(
        "study.yaml", GOOD.replace("seed", "sed").replace("scale", "scal").replace("9]", "5]")
    )
    places = [line.split(":")[2] for line in lab.refused("run", "study.yaml").splitlines()]
    assert places == ["1", "4", "8"]


def test_a_missing_config_is_named(lab):
    assert "nowhere.yaml: cannot read" in lab.refused("run", "nowhere.yaml")


def test_an_alias_bomb_is_refused(lab):
    layers = [f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]" for i in range(12)]
    lab.write("study.yaml", "\n".join(["a0: &a0 [x]", *layers]))
    assert "more than 200,000 values" in lab.refused("run", "study.yaml")


def test_values_read_as_the_user_meant(lab):
    lab.write(
        "study.py",
        """
        def sample(rng, n, size, level, mean, power):
            assert level in ("no", "NA") and size == 0.001 and mean is True and power == 10
            return rng.normal(size=n)

        def first(data):
            return {"x": data[0]}
        """,
    )
    text = (
        "seed: 0\nreplicates: 1e2\ndata: study.py:sample\nmethods: {A: study.py:first}\n"
        "factors: {n: [1e1], size: [1e-3], level: [no, NA], mean: [true], power: [010]}\n"
    )
    lab.write("study.yaml", text)
    clean = lab.computed()
    assert clean.groupby("level").size().to_dict() == {"NA": 100, "no": 100}
    (lab.path / "study.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert_same(lab.computed(), clean)


def test_conditions_are_crossed_with_factors_and_score_makes_the_outputs(lab):
    lab.study(
        """
        def whole(data):
            return list(data)

        def score(data, result, shift):
            return {"size": len(result), "offset": shift}
        """,
        replicates=1,
        conditions=[{"n": 2, "shift": 0}, {"n": 3, "shift": 10}],
        factors={},
        methods={"A": "study.py:whole"},
        score="study.py:score",
    )
    assert lab.computed()[["size", "offset"]].to_numpy().tolist() == [[2, 0], [3, 10]]


def test_an_output_that_only_a_late_condition_returns_is_not_refused(lab):
    code = "import time\ndef slow(data):\n    time.sleep(0.5)\n    return {f'b{data.size}': 1}"
    study = {"factors": {"n": [1, 2, 3, 4, 5, 6, 8, 7]}, "report": [{"kind": "mean", "of": "b8"}]}
    lab.study(code, replicates=1, methods={"A": "study.py:slow"}, **study)
    assert lab.computed("--workers", 1).b8.sum() == 1


@pytest.mark.parametrize(
    "line", ["title:\xa0 Two means", "factors: {n: [5,\xa09]}", "factors: {n:\xa05}"]
)
def test_a_no_break_space_is_named_with_its_line(lab, line):
    lab.write("study.yaml", f"seed: 1\n{line}\nreplicates: 2\naim: Student\xa0t")
    assert "study.yaml:2: this line has a no-break space" in lab.refused("check", "study.yaml")
