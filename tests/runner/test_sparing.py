"""After an edit to the data or a stage, only the rows whose inputs differ are computed again."""

import pytest

from tests.support.counted import Counted, N, skip_audits
from tests.support.lab import assert_same


@pytest.fixture
def study(lab, monkeypatch):
    skip_audits(monkeypatch)
    return Counted(lab)


@pytest.fixture
def in_r(lab, monkeypatch):
    skip_audits(monkeypatch)
    return Counted(lab, "steps.R")


def test_only_the_rows_whose_inputs_differ_in_a_last_bit_are_computed_again(study):
    study.calls()
    study.edit("    return x\n", "    if replicate == 0:\n        x = x + 1\n    return x\n")
    assert study.calls() == {"draw": N}
    # The stage drops the last element, so the method that takes it sees no change.
    study.edit("== 0:\n        x = x + 1", "== 7:\n        x[5] = np.nextafter(x[5], 9)")
    assert study.calls() == {"draw": N, "fill": 1, "whole": 1, "score": 1}
    study.edit("    return y\n", "    y[0] += replicate == 3\n    return y\n")
    assert study.calls_to_revise() == {"draw": N, "fill": N, "fit": 1, "score": 1}


@pytest.mark.r
def test_the_same_holds_in_r(in_r):
    in_r.calls()
    in_r.edit("  return(x)", "  if (replicate == 7) x[6] <- x[6] * (1 + 2^-52)\n  return(x)")
    assert in_r.calls() == {"draw": N, "fill": 1, "whole": 1, "score": 1}
    in_r.edit("  return(y)", "  if (replicate == 3) names(y) <- 1:4\n  return(y)")
    assert in_r.calls_to_revise() == {"draw": N, "fill": N, "fit": 1, "score": 1}


def test_an_argument_that_is_spelled_otherwise_is_an_edit_of_its_step_alone(study):
    study.calls()
    study.edit("def draw(rng, replicate):", "def draw(rng, replicate, shift=0.0):")
    study.edit("    return x\n", "    return x + shift + (replicate == 5) * (type(shift) is int)\n")
    assert study.calls() == {"draw": N}
    study.config["factors"] = {"shift": [0]}
    assert study.calls_to_revise() == {"draw": N, "fill": 1, "fit": 1, "whole": 1, "score": 2}


def test_a_spared_row_is_later_compared_with_its_new_data(study):
    study.calls()
    study.edit("    return x\n", "    return x + 1\n")
    study.edit("data[:4] + rng.normal()", "np.round(data[:4] - 1, 3)")
    study.calls()
    study.edit("x + 1", "x + 2")
    study.edit("- 1, 3", "- 2, 3")
    assert study.calls()["fit"] == 0
    study.edit("x + 2", "x + 1.0")
    assert study.calls_to_revise()["fit"] == N


@pytest.mark.parametrize(
    "change",
    [
        "y = y.reshape(2, 2)",
        "y = np.ma.array(y)",
        "warnings.warn('look')",
        "raise ValueError('no')",
    ],
)
def test_a_shape_a_subclass_a_warning_or_a_failure_is_a_change(study, change):
    study.calls()
    study.edit("    return y\n", f"    if replicate == 5:\n        {change}\n    return y\n")
    assert study.calls_to_revise()["fit"] == (0 if "raise" in change else 1)
    study.edit(change, "pass")
    assert study.calls_to_revise()["fit"] == 1


@pytest.mark.parametrize(
    ("top", "giving", "taking"),
    [
        ("HELD = {}", "HELD['k'] = 1", "HELD['k']"),
        ("PATH = 'k.txt'", "open(PATH, 'w').write('1')", "float(open(PATH).read())"),
        ("", "os.system('exit 1')", "0"),
    ],
    ids=["global", "file", "program"],
)
def test_a_step_that_hands_on_more_than_its_value_spares_nothing(study, top, giving, taking):
    study.append(top)
    study.edit("    return x\n", f"    {giving}\n    return x\n")
    study.edit("np.sum(filled)", f"np.sum(filled) + {taking}")
    study.calls()
    study.edit(giving, giving.replace("1", "2"))
    assert study.calls_to_revise()["fit"] == N


def test_a_file_that_is_newly_written_reaches_the_method(study):
    study.append("import tempfile\ndef path(): return f'{tempfile.gettempdir()}/{os.getpid()}.k'")
    taking = "(os.remove(path()) or 1 if os.path.exists(path()) else 0)"
    study.edit("np.sum(filled)", f"np.sum(filled) + {taking}")
    study.calls()
    study.edit("    return x\n", f"    if replicate == {N}: open(path(), 'w')\n    return x\n")
    assert study.calls_to_revise()["fit"] == 1


@pytest.mark.r
@pytest.mark.parametrize(
    ("giving", "taking"),
    [
        ("k <<- 1", "k"),
        ('cat(1, file = "k.txt")', 'scan("k.txt", quiet = TRUE)'),
        (
            'cat(1, file = file.path(tempdir(), "k"))',
            'scan(file.path(tempdir(), "k"), quiet = TRUE)',
        ),
    ],
    ids=["global", "file", "temporary"],
)
def test_nor_does_such_a_step_in_r(in_r, giving, taking):
    in_r.edit("  return(x)", f"  {giving}\n  return(x)")
    in_r.edit("sum(filled)", f"sum(filled) + {taking}")
    in_r.calls()
    in_r.edit(giving, giving.replace("1", "2"))
    assert in_r.calls_to_revise()["fit"] == N


def test_a_value_that_names_a_function_spares_nothing(study):
    study.append("def rule(): return 1")
    study.edit("    return y\n", "    return rule\n")
    study.edit("np.sum(filled)", "filled()")
    study.calls()
    study.edit("return 1", "return 2")
    assert study.calls_to_revise()["fit"] == N


def test_equal_data_on_another_stream_spare_nothing(study):
    study.append("def plan(): return 0")
    study.config["setup"] = {"planned": "steps.py:plan"}
    study.edit("rng.normal(size=6)", "np.ones(6)")
    study.edit("def fit(filled,", "def fit(filled, planned,")
    study.edit("data[:4] + rng.normal()", "data[:4]")
    study.calls()
    study.edit("def draw(rng,", "def draw(rng, planned,")
    assert study.calls_to_revise()["fit"] == N


def test_what_a_file_does_on_import_counts_for_the_steps_after_it(study):
    study.lab.write("model.py", "def draw(rng):\n    return rng.normal(size=6)\n")
    study.config["data"] = "model.py:draw"
    study.edit("np.sum(filled)", "np.sum(filled) + np.exp(-1000.0)")
    study.calls()
    with (study.lab.path / "model.py").open("a") as file:
        file.write("import numpy\nnumpy.seterr(under='raise')\n")
    assert "FloatingPointError" in study.lab.run(status=1)


def test_spared_rows_still_depend_on_the_files_that_their_method_read(study):
    study.lab.write("k1.dat", "1")
    study.edit("np.sum(filled)", "np.sum(filled) + float(open('k%d.%s' % (1, 'dat')).read())")
    study.calls()
    study.edit("    return x\n", "    return x + 0\n")
    assert study.calls() == {"draw": N}
    study.lab.write("k1.dat", "2")
    assert study.calls_to_revise()["fit"] == N


def test_a_batched_method_is_spared_only_for_a_whole_block(study):
    study.append(
        "def many(data):\n    note('many')\n    time.sleep(0.3)\n    return dict(x=data[:, 0] - data.mean())"
    )
    study.config["methods"] = {"Many": study.step("many", batch="coupled")}
    study.config |= {"replicates": 250, "stages": {}, "score": None}
    study.calls()
    study.edit("    return x\n", "    return x + (replicate in (150, 299))\n")
    assert study.calls_to_revise() == {"draw": 300, "many": 2}


def test_failures_are_spared_unless_they_are_to_be_tried_again(study):
    study.edit('note("fit")\n', 'note("fit")\n    time.sleep(60 * (replicate == 2 and LONG))\n')
    study.edit('note("whole")\n', 'note("whole")\n    assert data[0] > 0\n')
    study.edit("and LONG", "and 'LONG' in os.environ.copy()")
    study.config["methods"]["Fit"]["timeout"] = 0.3
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LONG", "1")
        study.calls()
    n_failed = (study.lab.rows().status == "error").sum()
    study.edit("    return x\n", "    return x + 0\n")
    assert study.calls() == {"draw": N}
    study.edit("x + 0", "x * 1")
    study.config["methods"]["Fit"]["timeout"] = 9
    assert study.calls()["fit"] == 1
    study.edit("x * 1", "x / 1")
    assert 0 < study.calls_to_revise("--retry-failed")["whole"] == n_failed < N


def test_shards_spare_rows(study):
    study.calls()
    study.edit("    return x\n", "    return x + (replicate == 9)\n")
    counts = study.calls("--shard", "1/2") + study.calls("--shard", "2/2")
    assert counts == {"draw": N, "fill": 1, "fit": 1, "whole": 1, "score": 2}
    assert not study.calls_to_revise()


def test_quick_steps_get_no_digest_and_fresh_spares_nothing(study):
    study.calls()
    study.edit("    return x\n", "    return x + 0\n")
    assert study.calls("--fresh")["fit"] == N
    study.append("def quick(data): return note('quick') or 1")
    study.config |= {"methods": {"Quick": "steps.py:quick"}, "stages": {}, "replicates": 2000}
    study.calls()
    study.edit("x + 0", "x * 1")
    assert study.calls()["quick"] > 1000


def test_the_audit_recomputes_spared_rows_that_an_unseen_input_has_changed(lab, monkeypatch):
    study = Counted(lab)
    study.edit("np.sum(filled)", "np.sum(filled) + int(os.environ.copy().get('K', 0))")
    study.calls()
    before = lab.rows()
    monkeypatch.setenv("K", "1")
    study.edit("    return x\n", "    return x + 0\n")
    study.calls_to_revise()
    assert "came out differently" in study.said
    assert not lab.rows().equals(before)
    assert_same(*(rows[rows.method == "Whole"] for rows in (before, lab.rows())))


def test_a_new_file_named_like_a_key_of_the_data_makes_no_row_stale(lab):
    code = """
    named = lambda rng: {"time": rng.normal(), "arm": "time"}
    first = lambda data: {"x": data["time"]}
    """
    lab.study(code, factors={}, data="study.py:named", methods={"A": "study.py:first"})
    lab.run()
    lab.write("time", "")
    assert "Computing" not in lab.run()


@pytest.mark.parametrize("stored", [(), ("fit",)], ids=["spared", "from stored values"])
def test_the_log_of_a_step_that_was_not_called_is_no_input(lab, monkeypatch, stored):
    skip_audits(monkeypatch)
    study = Counted(lab, stored=stored)
    study.edit('    note("fit")\n', '    note("fit")\n    print(1, file=open("fit.log", "a"))\n')
    study.calls()
    study.edit(*(('"x": result', '"y": result') if stored else ("return x\n", "return x + 0\n")))
    assert study.calls()["fit"] == 0
    assert ('Used stored values of the method "Fit".' in study.said) == bool(stored)
    lab.write("fit.log", "as the audit or a later run would change it")
    assert not study.calls()
    study.edit("return y\n", "return y + 1\n")
    assert study.calls()["fit"] == N and "stored values" not in study.said
