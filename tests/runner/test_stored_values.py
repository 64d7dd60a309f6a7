"""`store: true` keeps a step's values, so that later runs need not call it."""

import re

import pytest

from tests.support.counted import Counted, N, skip_audits

SLOW = ("fill", "fit", "whole")
OTHER = "def other(filled):\n    note('other')\n    return float(filled[0])"


@pytest.fixture
def study(lab, monkeypatch):
    skip_audits(monkeypatch)
    return Counted(lab, stored=SLOW)


def add_a_method(study, code=OTHER, **keys):
    study.append(code)
    study.config["methods"]["Other"] = study.step("other", **keys)


def edit_the_score(study):
    study.edit('{"x": result', '{"x": 1 + result')


def test_a_new_method_or_score_calls_nothing_before_it(study):
    assert study.calls() == {"draw": N, "fill": N, "fit": N, "whole": N, "score": 2 * N}
    add_a_method(study)
    assert study.calls() == {"other": N, "score": N}
    edit_the_score(study)
    assert study.calls() == {"other": N, "score": 3 * N}
    study.edit("data[:4]", "data[1:5]")
    assert study.calls_to_revise() == {"draw": N, "fill": N, "fit": N, "other": N, "score": 2 * N}
    assert set(study.lab.rows().method) == {"Fit", "Whole", "Other"}


@pytest.mark.r
def test_the_same_holds_in_r(lab, monkeypatch):
    skip_audits(monkeypatch)
    study = Counted(lab, "steps.R", SLOW)
    study.calls()
    add_a_method(study, "other <- function(filled) {\n  note(5)\n  filled[1]\n}")
    assert study.calls() == {"other": N, "score": N}
    study.edit("x = result", "x = 1 + result")
    study.edit("  return(x)", "  if (replicate == 7) x[6] <- 0\n  return(x)")
    counts = study.calls_to_revise()
    assert counts == {"draw": N, "fill": 1, "whole": 1, "other": N, "score": 3 * N}


def test_stored_values_are_spared_as_rows_are(study):
    study.calls()
    study.edit("    return x\n", "    return x + (replicate == 4)\n")
    assert study.calls() == {"draw": N, "fill": 1, "fit": 1, "whole": 1, "score": 2}
    edit_the_score(study)
    assert study.calls() == {"score": 2 * N}
    study.edit("== 4", "in (4, 5)")  # rows that were made from stored values have digests too
    assert study.calls_to_revise() == {"draw": N, "fill": 1, "fit": 1, "whole": 1, "score": 2}


def test_a_value_keeps_its_seconds_its_warning_and_its_failure(study):
    trouble = """
    if replicate == 2:
        warnings.warn("look")
    if replicate == 3:
        raise ValueError("no")
    if replicate == 4:
        time.sleep(60)
    if replicate == 5:
        os._exit(3)
"""
    study.edit('note("fill")\n', f'note("fill"){trouble}')
    study.config["stages"]["filled"]["timeout"] = 0.3
    study.calls()
    before = study.lab.rows(with_seconds=True)
    assert set(before.status) == {"ok", "error", "timeout", "crash"}
    edit_the_score(study)
    assert study.calls() == {"score": 2 * N - 3}
    kept = ["status", "message", "seconds"]
    assert study.lab.rows(with_seconds=True)[kept].equals(before[kept])
    study.config["stages"]["filled"]["timeout"] = 0.4
    assert study.calls()["fill"] == 1
    assert study.calls_to_revise("--retry-failed")["fill"] >= 3


def test_a_score_cannot_change_the_stored_result(study):
    study.edit("return float(np.sum(data))", "return [np.sum(data)]")
    study.edit('{"x": result}', '{"x": result.pop() if type(result) is list else 0}')
    study.calls()
    study.edit("else 0", "else 1")
    assert study.calls_to_revise() == {"score": 2 * N}


def test_values_and_the_rows_made_from_them_depend_on_the_files_that_were_read(study):
    study.lab.write("k1.dat", "1")
    study.edit("data[:4]", "data[:4] + float(open('k%d.%s' % (1, 'dat')).read())")
    study.calls()
    add_a_method(study)
    assert study.calls()["fill"] == 0
    study.lab.write("k1.dat", "2")
    counts = study.calls_to_revise()
    assert counts["fill"] == counts["other"] == N


def test_what_the_scores_file_does_on_import_reaches_stored_fits(study):
    study.lab.write("scoring.py", "def score(result):\n    return {'x': result}\n")
    study.config["score"] = "scoring.py:score"
    study.edit("np.sum(filled)", "np.sum(filled) + np.exp(-1000.0 * (replicate == 2))")
    study.calls()
    with (study.lab.path / "scoring.py").open("a") as file:
        file.write("import numpy\nnumpy.seterr(under='raise')\n")
    study.calls_to_revise()
    assert (study.lab.rows().status == "error").sum() == 1


@pytest.mark.parametrize(
    ("giving", "taking", "why"),
    [
        ("HELD['k'] = y[0]", "HELD['k']", "global"),
        ("open('k.txt', 'w').write(str(y[0]))", "float(open('k.txt').read())", "writes a file"),
        ("os.system(f'echo {y[0]} > k.out')", "len(os.popen('echo').read())", "starts a program"),
    ],
)
def test_a_step_that_hands_on_more_than_its_value_is_not_stored(study, giving, taking, why):
    study.append("HELD = {}")
    study.edit("    return y\n", f"    {giving}\n    return y\n")
    study.calls()
    add_a_method(study, f"def other(filled): return {taking}")
    assert study.calls_to_revise()["fill"] == N
    assert re.search(f'stage "filled" is not stored.*{why}', study.said)


def test_batched_values_are_stored(study):
    study.append(
        "def draw_all(rng, replicates): return note('draw') or rng.normal(size=(replicates, 6))\n"
        "def fill_all(data): return note('fill') or data[:, :4] * 2\n"
        "def fit_all(filled): return note('fit') or filled.sum(axis=1)"
    )
    study.config |= {
        "data": study.step("draw_all", batch=5, store=True),
        "stages": {"filled": study.step("fill_all", batch=True, store=True)},
        "methods": {"Fit": study.step("fit_all", batch=True, store=True)},
    }
    study.calls()
    add_a_method(study, "def other(data, filled): return data[:, 0] + filled[:, 0]", batch=True)
    study.config["methods"]["Whole"] = "steps.py:whole"
    edit_the_score(study)
    assert study.calls_to_revise() == {"whole": N, "score": 3 * N}


def test_a_value_that_is_damaged_or_cannot_be_loaded_is_computed_again(study):
    study.append("def refuse(x): return x if 'SOUND' in os.environ.copy() else 1 / 0")
    study.append("class Box(list):\n    def __reduce__(self): return refuse, (list(self),)")
    study.edit("return float(np.sum(data))", "return Box([np.sum(data)])")
    study.edit('{"x": result}', '{"x": result[0] if isinstance(result, list) else result}')
    study.calls()
    edit_the_score(study)
    assert study.calls() == {"draw": N, "whole": N, "score": 2 * N}
    for path in (study.lab.out / ".cache").rglob("*.parquet"):
        content = bytearray(path.read_bytes())
        content[len(content) // 3] ^= 1
        path.write_bytes(content)
    study.edit("1 + result", "2 + result")
    assert study.calls_to_revise()["fill"] == N


def test_values_come_back_from_shards(study):
    study.calls("--shard", "1/2")
    study.calls("--shard", "2/2")
    assert not study.calls()
    edit_the_score(study)
    assert study.calls_to_revise() == {"score": 2 * N}


UNSEEN = "int(os.environ.copy().get('K', 0))"


def test_the_audit_discards_values_that_differ_and_all_that_follows(lab, monkeypatch):
    study = Counted(lab, stored=SLOW)
    study.edit("data[:4]", f"data[:4] + {UNSEEN}")
    study.calls()
    monkeypatch.setenv("K", "1")
    edit_the_score(study)
    before = lab.rows(with_seconds=True)
    study.calls_to_revise()
    is_kept = lab.rows(with_seconds=True).seconds == before.seconds
    assert is_kept.equals(before.method == "Whole")
    assert 'the stage "filled" came out differently' in study.said


def test_values_too_slow_for_the_audit_are_used_and_named_but_verify_calls_the_step(lab):
    study = Counted(lab, stored=["fill"])
    study.config["replicates"] = 1
    study.edit('note("fill")\n', 'note("fill")\n    time.sleep(1.1)\n')
    study.config["methods"]["Fit"]["timeout"] = 9
    study.calls()
    add_a_method(study)
    assert study.calls()["fill"] == 0
    assert re.search('audit.*stored values of the stage "filled"', study.said)
    lab.cli("report", "study.yaml")
    lab.cli("verify", "study.yaml")
    assert "fill" in (lab.path / "calls.log").read_text()


def test_a_slow_setup_runs_once_until_its_code_or_its_file_changes(study):
    study.lab.write("k1.dat", "1")
    study.append(
        "def plan():\n    note('plan')\n    time.sleep(1.05)\n"
        "    return {'k': float(open('k%d.%s' % (1, 'dat')).read())}"
    )
    study.config["setup"] = study.step("plan", store=True)
    study.edit("def score(result)", "def score(result, setup)")
    study.edit('{"x": result', '{"x": setup["k"] + result')
    assert study.calls()["plan"] == 1
    assert not study.calls()
    assert re.search("audit.*stored values of the setup function", study.said)
    before = study.lab.rows()
    study.lab.write("k1.dat", "2")
    assert study.calls() == {"plan": 1, "score": 2 * N}
    assert (study.lab.rows().x - before.x).round(9).eq(1).all()
    study.edit("{'k': float", "{'k': 1 + float")
    assert study.calls()["plan"] == 1


def test_check_suggests_the_key_where_it_would_save_ten_minutes(lab):
    study = Counted(lab, stored=["whole"])
    study.edit("return float(np.sum(filled) + rng.normal())", "return np.ones(1250)")
    study.edit('{"x": result}', '{"x": np.sum(result)}')
    lab.config(**study.config | {"replicates": 400_000})
    said = " ".join(lab.cli("check", "study.yaml").stdout.split())
    assert re.search(r'`store: true` on the method "Fit" .* 4\.\d GB', said)
    assert said.count("store: true") == 1


def test_only_a_step_with_a_value_to_keep_takes_the_key(lab):
    lab.study(score={"use": "study.py:mean", "store": True})
    assert '"store"' in lab.refused("run", "study.yaml")
