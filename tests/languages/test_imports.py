"""A study's files import each other as they would in plain Python."""

import json

import pytest

from tests.support.lab import CODE


@pytest.mark.parametrize("name", ["random", "test", "numpy", "my-study.v2"])
def test_a_study_file_may_have_any_name(lab, name):
    lab.write(f"{name}.py", "import random\nassert random.gauss\n" + CODE)
    lab.config(data=f"{name}.py:sample", methods={"A": f"{name}.py:mean"})
    assert set(lab.computed().status) == {"ok"}


def test_a_file_is_one_module_wherever_it_is_imported_from(lab):
    lab.write("kinds.py", "class Kind: pass")
    lab.write("bare/tools.py", "import scipy\nfrom kinds import Kind")
    same = "lambda data: {'x': type(data) is Kind}"
    lab.write("other/method.py", f"from kinds import Kind\nsame = {same}")
    code = (
        f"import kinds\nfrom bare.tools import Kind\nmake = lambda n: kinds.Kind()\nsame = {same}"
    )
    lab.study(
        code,
        replicates=1,
        data="study.py:make",
        methods={"A": "study.py:same", "B": "other/method.py:same"},
    )
    lab.run()
    assert set(lab.rows().x) == {1}
    assert "scipy" in json.loads((lab.out / "run.json").read_text())["packages"]


def test_each_folder_gets_its_own_helper_even_if_a_library_has_the_name(lab):
    for value in (1, 2):
        lab.write(f"f{value}/helper.py", f"K = {value}")
        lab.write(f"f{value}/click.py", f"K = {10 * value}")
        lab.write(f"f{value}/m.py", "import click, helper\nf = lambda: {'x': helper.K + click.K}")
    lab.study(methods={"A": "f1/m.py:f", "B": "f2/m.py:f"})
    assert lab.computed().groupby("method").x.mean().to_dict() == {"A": 11, "B": 22}


def test_a_method_may_send_its_own_functions_to_child_processes(lab):
    code = """
    import multiprocessing

    def square(x):
        return x * x

    def pooled(data):
        with multiprocessing.Pool(1) as pool:
            return {"x": sum(pool.map(square, [1, 2]))}
    """
    lab.study(code, replicates=1, timeout=60, methods={"A": "study.py:pooled"})
    assert set(lab.computed().x) == {5}
