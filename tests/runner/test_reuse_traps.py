"""No edit slips past a digest or a stored value, however few rows it changes.

Each edit takes effect in one replicate in a million, which is not among those that are run. So
neither an audit nor a look at the rows could notice it, and only the calls tell.
"""

import re

import pytest

from tests.support.counted import Counted, N, skip_audits

RARE = "(replicate == 1e6) * «1|2»"

# What stands at the top of the file, what the stage does last, and what the method adds.
MORE_THAN_DATA = {
    "function": ("def rule(replicate): return $rare", "y = rule", "filled(replicate)"),
    "subclass": (
        "class Sample(list):\n    def k(self, replicate): return $rare",
        "y = Sample(y)",
        "filled.k(replicate)",
    ),
    "name of a definition": (
        "def rule(replicate): return $rare",
        "y = 'rule' if rule(1) == 0 else ''",
        "len(filled)",
    ),
    "name of a file": ("", "y = 'study.yaml' + '' * $rare", "len(filled)"),
    "R function": ("rule <- function(replicate) $rare", "y <- rule", "filled(replicate)"),
    "R formula": (
        "",
        "k <- $rare; y <- ~k",
        "environment(filled)$k",
    ),
    "R environment": ("", "y <- new.env(); y$k <- $rare", "filled$k"),
    "R name of a definition": (
        "rule <- function(replicate) $rare",
        "y <- if (rule(1) == 0) 'rule'",
        "nchar(filled)",
    ),
    "R name of a file": ("", "y <- strrep('study.yaml', 1 + $rare)", "nchar(filled)"),
}
BESIDE_THE_VALUE = {
    "global": ("HELD = {}", "HELD['k'] = $rare", "HELD['k']"),
    "rebound global": ("K = 0", "global K; K = $rare", "K"),
    "class attribute": ("class Held: pass", "Held.k = $rare", "Held.k"),
    "default argument": ("def held(own=[0]): return own", "held()[0] = $rare", "held()[0]"),
    "cached helper": (
        "import functools\n@functools.cache\ndef held(): return [0]",
        "held()[0] = $rare",
        "held()[0]",
    ),
    "library's setting": (
        "",
        "np.set_printoptions(precision=4 + $rare)",
        "np.get_printoptions()['precision']",
    ),
    "variable": ("", "os.environ['HELD'] = str($rare)", "int(os.environ['HELD'])"),
    "file": ("", "open('k.txt', 'w').write(str($rare))", "int(open('k.txt').read())"),
    "R global": ("", "k <<- $rare", "k"),
    "R shared environment": ("held <- new.env()", "held$k <- $rare", "held$k"),
    "R assignment": ("", "assign('k', $rare, globalenv())", "k"),
    "R option": ("", "options(k = $rare)", "getOption('k')"),
    "R variable": ("", "Sys.setenv(HELD = $rare)", "as.numeric(Sys.getenv('HELD'))"),
    "R file": ("", "cat($rare, file = 'k.txt')", "scan('k.txt', quiet = TRUE)"),
}
ON_IMPORT = {
    "import": ("np.set_printoptions(precision=«4|5»)", "", "0"),
    "R import": ("options(digits = «4|5»)", "", "0"),
}
IN_THE_VALUE = {
    "helper": ("def rule(replicate): return $rare", "y = y + rule(replicate)", "sum(filled)"),
    "R helper": ("rule <- function(replicate) $rare", "y <- y + rule(replicate)", "sum(filled)"),
}
TRAPS = MORE_THAN_DATA | BESIDE_THE_VALUE | ON_IMPORT | IN_THE_VALUE
# A value, and one with the same numbers that a method could tell from it.
LOOK_ALIKES = {
    "Python": [
        ("np.zeros(4)", "np.zeros(4, int)"),
        ("np.zeros(4)", "np.zeros((2, 2))"),
        ("np.zeros((2, 2))", "np.zeros((2, 2), order='F')"),
        ("pd.DataFrame({'a': [0]})", "pd.DataFrame({'b': [0]})"),
        ("pd.Categorical(['a'], ['a', 'b', 'c'])", "pd.Categorical(['a'], ['a', 'c', 'b'])"),
    ],
    "R values": [
        ("0", "0L"),
        ("numeric(4)", "matrix(0, 2, 2)"),
        ("data.frame(a = 0)", "data.frame(b = 0)"),
        ("factor('a', c('a', 'b', 'c'))", "factor('a', c('a', 'c', 'b'))"),
    ],
}


@pytest.fixture(autouse=True)
def unaudited(monkeypatch):
    skip_audits(monkeypatch)


def marked(kinds):
    return [pytest.param(one, marks=[pytest.mark.r] * one.startswith("R ")) for one in kinds]


def study_with(lab, kind, top, giving, taking, stored=()):
    in_r = kind.startswith("R ")
    study = Counted(lab, "steps.R" if in_r else "steps.py", stored)
    del study.config["methods"]["Whole"]
    study.append(top)
    last = "  return(y)" if in_r else "    return y\n"
    study.edit(last, f"{'  ' if in_r else '    '}{giving}\n{last}")
    study.edit("sum(filled)" if in_r else "np.sum(filled)", taking)
    return study


def calls_after_the_edit(lab, kind, stored=()):
    study = study_with(lab, kind, *TRAPS[kind], stored)
    (path,) = lab.path.glob("steps.*")
    text = path.read_text().replace("$rare", RARE)
    path.write_text(re.sub(r"«(.*?)\|.*?»", r"\1", text))
    study.calls()
    assert set(lab.rows().status) == {"ok"}
    path.write_text(re.sub(r"«.*?\|(.*?)»", r"\1", text))
    return study.calls()


@pytest.mark.parametrize("kind", marked(MORE_THAN_DATA | BESIDE_THE_VALUE | ON_IMPORT))
def test_an_edit_that_a_digest_cannot_see_spares_no_row_and_no_stored_fit(lab, kind):
    assert calls_after_the_edit(lab, kind, ["fill", "fit"])["fit"] == N


@pytest.mark.parametrize("kind", marked(IN_THE_VALUE))
def test_an_edit_to_plain_data_makes_its_stored_values_stale_and_spares_the_rest(lab, kind):
    calls = calls_after_the_edit(lab, kind, ["fill", "fit"])
    assert (calls["fill"], calls["fit"]) == (N, 0)


@pytest.mark.parametrize("kind", marked(LOOK_ALIKES))
def test_a_type_a_shape_a_layout_a_name_or_an_order_of_levels_is_a_change(lab, kind):
    """Each of the first replicates has one of these changes, and the others have none."""
    pairs, in_r = LOOK_ALIKES[kind], kind.startswith("R ")
    form = (
        "y <- list({}, 0)[[min(replicate, {})]]" if in_r else "y = [0, {}, 0][min(replicate, {})]"
    )
    old, new = (form.format(", ".join(own), len(pairs) + 1) for own in zip(*pairs, strict=True))
    study = study_with(lab, kind, "" if in_r else "import pandas as pd", old, "0")
    study.calls()
    study.edit(old, new)
    assert study.calls()["fit"] == len(pairs)
