"""What a second run keeps, and what it computes again."""

import re
import shutil

import pandas as pd
import pytest

import simstudy
from tests.support.lab import STUDY, Lab, assert_same, wait_until

NOTHING = "Nothing to compute"


def test_fewer_replicates_another_order_or_another_report_compute_nothing(lab):
    lab.study(replicates=100)
    lab.run()
    first = lab.rows()
    assert NOTHING in lab.run("--replicates", 10)
    assert len(lab.rows()) == 40
    lab.config(methods={"A": "study.py:mean"})
    assert NOTHING in lab.run()
    reordered = dict(reversed(STUDY["methods"].items()))
    lab.config(replicates=100, methods=reordered, report=[{"kind": "boxplot", "of": "x"}])
    assert NOTHING in lab.run()
    assert_same(lab.rows(), first)
    assert "Reusing 400 rows. Computing 40: 40 not stored yet" in lab.run("--replicates", 110)


def test_an_edit_recomputes_the_rows_that_used_it_and_reverting_none(lab):
    lab.write("other.py", "import helper\ndef method(data):\n    return {'x': helper.K}")
    lab.write("helper.py", "K = 1")
    lab.study(methods={"A": "study.py:mean", "B": "other.py:method"})
    lab.run()
    first = lab.rows()
    lab.write("helper.py", "K = 2")
    assert "Reusing 60 rows. Computing 60: 60 stale because helper.py:K changed" in lab.run()
    assert set(lab.rows().query("method == 'B'").x) == {2}
    lab.write("helper.py", "K = 1")
    assert NOTHING in lab.run()
    assert lab.rows().equals(first)


def test_a_changed_data_file_never_leaves_a_mix(lab):
    lab.study(
        "def read(data):\n    return {'x': np.loadtxt('k' + '.txt')}",
        methods={"A": "study.py:read"},
    )
    lab.write("k.txt", "1")
    lab.run()
    lab.write("k.txt", "2")
    assert "k.txt changed" in lab.run("--replicates", 40)
    assert set(lab.rows().x) == {2}


def test_a_file_that_compiled_code_opens_is_watched_too(lab):
    code = """
    import pyarrow.parquet as pq

    def read(data):
        return {"x": pq.read_table("k.parquet")[0][0].as_py()}
    """
    lab.study(code, replicates=2, methods={"A": "study.py:read"})
    for value in (1, 2):
        pd.DataFrame({"k": [value]}).to_parquet(lab.path / "k.parquet")
        lab.run()
        assert set(lab.rows().x) == {value}


def test_a_file_that_changes_during_the_run_stops_it(lab):
    lab.study(
        """
        import itertools, os, subprocess, time
        calls = itertools.count()

        def read(data):
            if next(calls) == 20:
                while not os.popen("ls -R results/study/.cache | grep parquet").read():
                    time.sleep(0.01)
                subprocess.run("echo 2 > k.txt", shell=True)
            return {"x": np.loadtxt("k.txt")}
        """,
        methods={"A": "study.py:read"},
    )
    lab.write("k.txt", "1")
    assert "k.txt changed during the run" in lab.run("--workers", 1, status=1)
    assert set(simstudy.load(lab.out).replicates.x) == {1}
    lab.run("--workers", 1)
    assert set(lab.rows().x) == {2}


@pytest.mark.parametrize("pattern", ["*.txt", "../data/*.txt"])
def test_a_new_file_that_a_glob_would_find_is_noticed(lab, pattern):
    lab.write(
        "inner/study.py",
        f"import glob\ndef count():\n    return {{'x': len(glob.glob({pattern!r}))}}",
    )
    lab.config(replicates=1, factors={}, data="study.py:count", methods={"A": "study.py:count"})
    config = (lab.path / "study.yaml").rename(lab.path / "inner" / "study.yaml")
    for count in (1, 2):
        lab.write("inner/" + pattern.replace("*", str(count)), "")
        lab.cli("run", config, "--no-report")
        assert set(lab.rows().x) == {count}
    assert NOTHING in lab.cli("run", config, "--no-report").stderr


def test_numbas_own_cache_cannot_keep_an_edited_callee_alive(lab, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(lab.path / "numba-cache"))
    code = """
    import numba
    from helper import inner

    @numba.njit(cache=True)
    def outer():
        return inner()

    def compiled(data):
        return {"x": outer()}
    """
    lab.study(code, replicates=1, methods={"A": "study.py:compiled"})
    for value in (1, 2):
        lab.write("helper.py", f"import numba\ninner = numba.njit(lambda: {value})")
        lab.run("--workers", 1)
        assert set(lab.rows().x) == {value}


SCORED = {
    "replicates": 2,
    "data": {"use": "study.py:sample", "with": {"shift": 1}},
    "methods": {"B": {"use": "study.py:noisy", "with": {"scale": 2}}},
    "score": {"use": "study.py:score", "with": {"power": 1}},
}


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 8},
        {"data": {"use": "study.py:sample", "with": {"shift": 2}}},
        {"methods": {"B": {"use": "study.py:noisy", "with": {"scale": 3}}}},
        {"score": {"use": "study.py:score", "with": {"power": 2}}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_the_seed_and_each_steps_arguments_key_the_rows(lab, change):
    lab.study("def score(result, power):\n    return {'x': result['x'] ** power}", **SCORED)
    lab.run()
    before = lab.rows()
    lab.config(**SCORED | change)
    assert re.search("4 stale because the (seed|arguments of the .*) changed", lab.run())
    assert not (lab.rows().x == before.x).any()


@pytest.mark.parametrize("listed", ["k.txt", "folder"])
@pytest.mark.parametrize("where", ["study", "method"])
def test_a_declared_input_keys_the_rows_even_if_nothing_opens_it(lab, where, listed):
    name, declared = "k.txt" if listed == "k.txt" else "folder/k.txt", {"inputs": [listed]}
    method = {"use": "study.py:mean"} | (declared if where == "method" else {})
    lab.study(methods={"A": method}, **(declared if where == "study" else {}))
    lab.write(name, "1")
    lab.run()
    lab.write(name, "2")
    assert f"60 stale because {name} changed" in lab.run()


def test_the_version_of_a_library_or_of_what_it_requires_keys_the_rows(lab, monkeypatch):
    def install(name, version, requires=""):
        lab.write(f"site-packages/{name}/__init__.py", "K = 1")
        lab.write(
            f"site-packages/{name}.dist-info/METADATA",
            f"Name: {name}\nVersion: {version}\n{requires}",
        )

    monkeypatch.syspath_prepend(lab.path / "site-packages")
    install("outer", 1, "Requires-Dist: inner")
    install("inner", 1)
    lab.write("other.py", "import outer\ndef method(data):\n    return {'x': outer.K}")
    lab.study(methods={"A": "study.py:mean", "B": "other.py:method"})
    lab.run()
    install("inner", 2)
    assert "Computing 60: 60 stale because inner changed" in lab.run()
    install("outer", 2, "Requires-Dist: inner")
    assert "Computing 60: 60 stale because outer changed" in lab.run()


def test_an_edit_during_a_run_waits_for_the_next_even_in_a_new_worker(lab):
    code = """
    import os, time
    def waits(data):
        if not os.path.isdir("started"):
            os.mkdir("started")
            while os.system("cd edited 2>&-"):  # unseen, or its coming would stop the run
                time.sleep(0.01)
            os._exit(1)
        return {"x": 1}
    """
    lab.study(code, methods={"A": "study.py:waits"})
    process = lab.start("--workers", "1")
    wait_until((lab.path / "started").exists)
    lab.study(code.replace('"x": 1', '"x": 2'), methods={"A": "study.py:waits"})
    (lab.path / "edited").mkdir()
    assert process.wait() == 0
    assert set(lab.rows().x) == {1}
    lab.run()
    assert set(lab.rows().x) == {2}


def test_in_ones_own_package_a_comment_and_another_methods_function_do_not_count(lab, monkeypatch):
    def install(comment, k):
        lab.write("src/mine/__init__.py", "from . import basic, robust")
        lab.write("src/mine/basic.py", f"{comment}\ndef fit(x):\n    return x.mean()")
        lab.write("src/mine/robust.py", f"def fit(x):\n    return x.clip(-{k}, {k}).mean()")

    monkeypatch.syspath_prepend(lab.path / "src")
    code = "import mine\na = lambda data: {'x': mine.basic.fit(data)}\nb = lambda data: {'x': mine.robust.fit(data)}"
    lab.study(code, methods={"A": "study.py:a", "B": "study.py:b"})
    install("", 9)
    lab.run()
    install("# A comment.", 8)
    assert "Reusing 60 rows. Computing 60: 60 stale because src/mine/robust.py:fit" in lab.run()


def test_a_new_method_with_its_own_function_constant_and_import_leaves_the_others(lab):
    lab.study()
    lab.run()
    code = """
    from dataclasses import dataclass
    from scipy.stats import trim_mean
    import more
    CUTS = np.linspace(0, 0.2, 3)
    @dataclass(frozen=True)
    class Trim:
        share: float = 0.1
    def trimmed(data):
        return {"x": trim_mean(data, CUTS[1]) + more.K + Trim().share}
    """
    lab.write("more.py", "K = 1")
    lab.study(code, methods=STUDY["methods"] | {"C": "study.py:trimmed"})
    assert "Reusing 120 rows. Computing 60: 60 not stored yet" in lab.run()


def test_logs_results_and_environments_beside_the_data_are_no_change(lab):
    code = """
    import inspect, os
    FILES = sorted(name for name in os.listdir() if os.path.isfile(name) and name[-1] == "v")
    def read(data):
        os.makedirs("out", exist_ok=True)
        with open("out/notes.txt", "a") as notes:
            notes.write(inspect.getsource(read))
        return {"x": sum(np.loadtxt(name) for name in FILES)}
    """
    lab.study(code, methods={"A": "study.py:read"})
    lab.write("a.csv", "1")
    lab.run()
    lab.study(code + "# A comment.", methods={"A": "study.py:read"})
    for name in ("slurm-1.out", "env/pyvenv.cfg", "env/notes.txt", "results/other/a.csv"):
        lab.write(name, "")
    assert NOTHING in lab.run()
    lab.write("b.csv", "2")
    assert "stale because the list of ./*.csv changed" in lab.run()


def test_a_copy_of_a_project_follows_its_own_data(lab, no_audit):
    first, second = Lab(lab.path / "first" / "study"), Lab(lab.path / "second" / "study")
    first.study(
        "read = lambda data: {'x': np.loadtxt('../k' + '.txt')}", methods={"A": "study.py:read"}
    )
    first.write("../k.txt", "1")
    first.run()
    shutil.copytree(first.path.parent, second.path.parent)
    assert NOTHING in second.run()
    second.write("../k.txt", "2")
    second.run()
    assert set(second.rows().x) == {2}


@pytest.mark.r
def test_comments_and_layout_do_not_count_in_r(lab):
    lab.study(methods={"A": "f.R:f"})
    lab.write("f.R", 'f <- function(data) {\nk <- 1 - 2\nc(x = k + nchar("#  a"))\n}')
    lab.run()
    lab.write(
        "f.R",
        '# It\'s new.\nf<-function( data ) {  # "\n\n  k <- 1 -\n 2\n  c(\nx = k + nchar("#  a"))}\n',
    )
    assert NOTHING in lab.run()
    for edited in ('k <- 1\n- 2\nc(x = k + nchar("#  a"))', 'k <- 1 - 2\nc(x = k + nchar("# a"))'):
        lab.write("f.R", f"f <- function(data) {{\n{edited}\n}}")
        assert "stale because f.R:f changed" in lab.run()


def test_writing_beside_the_data_hides_no_new_or_edited_file(lab, no_audit):
    code = """
    import glob, os
    os.makedirs("data", exist_ok=True)
    K = open("k.cfg").read()
    open("k.cfg", "r+").write(K)
    def count(data):
        open("data/log.txt", "a").close()
        return {"x": len(glob.glob("data/cut_*.txt")) + int(K)}
    """
    lab.study(code, methods={"A": "study.py:count"})
    for name, text, expected in [
        ("k.cfg", "10", 10),
        ("data/cut_a.txt", "", 11),
        ("k.cfg", "20", 21),
    ]:
        lab.write(name, text)
        lab.run()
        assert set(lab.rows().x) == {expected}
        assert NOTHING in lab.run()


@pytest.mark.parametrize(
    "writing",
    [
        "pd.DataFrame({'a': data}).to_parquet(f'{replicate}.parquet')",
        "os.system('echo a >> trace.txt')",
    ],
)
def test_what_compiled_code_or_a_subprocess_writes_stops_nothing(lab, writing):
    code = f"import os, pandas as pd\ndef fit(data, replicate):\n    {writing}\n    return {{'x': data[0]}}"
    lab.study(code, methods={"A": "study.py:fit"})
    lab.run("--replicates", 2)
    for replicates in (3, 4):
        assert "Computing 2: 2 not stored yet" in lab.run("--replicates", replicates)


def test_the_reason_names_no_helper_that_was_left_alone_and_says_what_is_missing(lab, no_audit):
    lab.write("utils.py", "def centre(x):\n    return x.mean() * float(open('k.txt').read())")
    lab.write("k.txt", "2")
    code = "import os\nfrom utils import centre\nK = 10\n"
    code += "def fit(data):\n    return {'x': K * centre(data)}"
    lab.write("m.py", code)
    lab.study(methods={"M": "m.py:fit"})
    lab.run()
    lab.write("m.py", code.replace("10", "int(os.environ.get('K', 10))"))
    assert "stale because m.py:K changed." in lab.run()
    (lab.path / "k.txt").unlink()
    assert "stale because k.txt cannot be found." in lab.cli("status", "study.yaml").stderr
