"""With the audit off, no kind of edit leaves a row that differs from a fresh run's."""

import contextlib
import importlib
import json
import linecache
import os
import random
import re
import runpy
import sqlite3
import subprocess
import sys
import textwrap
import time
import zipfile

import numpy as np
import pandas as pd
import pytest

from tests.support.edits import PACKAGE, SCRIPTS, STUDY_FILES
from tests.support.lab import Lab, assert_same

STUDY = {"seed": 7, "replicates": 2, "factors": {"n": [3]}}
STEPS = {"data": "study.py:sample", "methods": {"A": "study.py:method"}}
CODE = """\
from pathlib import Path
import numpy as np
def sample(rng, n): return rng.normal(size=n)
{code}
def method(data): return {{"x": data.mean() + ({value})}}
"""
CALL = """
import simstudy
study = {study} | {{"data": sample, "methods": {{"A": {step}}}}}
simstudy.run(study, out=OUT, workers=1, report=False)
"""
FINDER = """
import sys
from importlib.util import spec_from_file_location

class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return spec_from_file_location(name, {init!r}) if name == "mylib" else None

sys.meta_path.append(Finder)
"""
BEFORE, AFTER = 0, 1


def files_of(kind, edit, side):
    """The text of each file, on one side of the edit."""
    a, b, *k = (str(n / 10) for n in random.Random(kind).sample(range(101, 1000), 4))
    numbers = {"a": a, "b": b, "k": k[side]}

    def fill(text):
        text = re.sub(r"«(.*?)\|(.*?)»", lambda found: found[1 + side], textwrap.dedent(text))
        return re.sub(r"\$([abk])\b", lambda found: numbers[found[1]], text)

    code = CODE.format(code=textwrap.dedent(edit.code), value=edit.value)
    if kind in SCRIPTS:
        files = {"script.py": code + CALL.format(study=STUDY, step=edit.step)}
    else:
        files = {"study.py": code, "study.yaml": json.dumps(STUDY | STEPS | (edit.config or {}))}
    return {
        fill(name): fill(text) for name, text in (files | (edit.files or {})).items() if fill(name)
    }


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    match path.suffix:
        case _ if text.startswith("-> "):
            path.unlink(missing_ok=True)
            try:
                path.symlink_to(text[3:])
            except OSError:
                pytest.skip("needs symbolic links")
        case ".npy":
            np.save(path, [float(text)])
        case ".parquet":
            pd.DataFrame({"x": [float(text)]}).to_parquet(path)
        case ".db":
            with contextlib.closing(sqlite3.connect(path)) as database:
                database.executescript(
                    f"drop table if exists pilot; create table pilot as select {text} as x"
                )
        case ".zip":
            with zipfile.ZipFile(path, "w") as archive:
                archive.writestr(f"{path.stem}.py", text)
        case ".rds":
            save = f"saveRDS({text}, '{path.name}')"
            subprocess.run(
                ["Rscript", "--default-packages=base", "-e", save], cwd=path.parent, check=True
            )
        case _:
            path.write_text(text, "utf-8", newline="\n")


def install_with_finder(root, monkeypatch):
    """As `pip install -e` does, with sitecustomize for the .pth file that starts the hook."""
    site, info = Lab(root / "site-packages"), "mylib-1.0.dist-info"
    hook = "__editable___mylib_1_0_finder"
    origin = {"url": (root / "src").as_uri(), "dir_info": {"editable": True}}
    site.write(f"{hook}.py", FINDER.format(init=str(root / "src" / "mylib" / "__init__.py")))
    site.write("sitecustomize.py", f"import {hook}")
    site.write(f"{info}/METADATA", "Metadata-Version: 2.1\nName: mylib\nVersion: 1.0\n")
    site.write(f"{info}/RECORD", f"{hook}.py,,\n")
    site.write(f"{info}/top_level.txt", "mylib\n")
    site.write(f"{info}/direct_url.json", json.dumps(origin))
    monkeypatch.syspath_prepend(site.path)
    monkeypatch.setenv("PYTHONPATH", str(site.path), prepend=os.pathsep)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    runpy.run_path(str(site.path / f"{hook}.py"), run_name=hook)


def forget_modules(root):
    """Leave this process as ignorant of the user's code as a new one would be."""
    for name, module in list(sys.modules.items()):
        spec = getattr(module, "__dict__", {}).get("__spec__")
        places = [spec.origin, *(spec.submodule_search_locations or [])] if spec else []
        if any(str(place).startswith(str(root)) for place in places):
            del sys.modules[name]
    importlib.invalidate_caches()
    linecache.clearcache()


def run(lab, out):
    script = lab.path / "script.py"
    try:
        if script.exists():
            with contextlib.chdir(lab.path):
                names = {"__name__": "__main__", "__file__": str(script), "OUT": out}
                exec(compile(script.read_text("utf-8"), script, "exec"), names)
        else:
            lab.run("--out", out, "--workers", 1)
    finally:
        forget_modules(lab.path.parent)
    return lab.rows(out)


def cases():
    for group, edits in {"study": STUDY_FILES, "package": PACKAGE, "script": SCRIPTS}.items():
        for kind, edit in edits.items():
            marks = [pytest.mark.r] if "fit.R" in (edit.files or {}) else []
            yield pytest.param(kind, edit, id=f"{group}: {kind}", marks=marks)


def test_there_are_at_least_fifty_kinds_each_with_its_own_name():
    assert len(STUDY_FILES | PACKAGE | SCRIPTS) == len(list(cases())) >= 50


@pytest.mark.usefixtures("no_audit")
@pytest.mark.parametrize(("kind", "edit"), list(cases()))
def test_an_edit_leaves_no_stale_row(kind, edit, tmp_path, monkeypatch):
    lab = Lab(tmp_path / "study")
    old, new = files_of(kind, edit, BEFORE), files_of(kind, edit, AFTER)
    # Python's bytecode cache overlooks an edit of equal length made within the same second.
    earlier = (int(time.time()) - 3600,) * 2
    for name, text in old.items():
        write(lab.path / name, text)
    for path in tmp_path.rglob("*"):
        os.utime(path, earlier)
    if edit.finder:
        install_with_finder(tmp_path, monkeypatch)
    elif (tmp_path / "src").exists():
        monkeypatch.syspath_prepend(tmp_path / "src")
    if kind in SCRIPTS:
        monkeypatch.syspath_prepend(lab.path)
    before = run(lab, "results")

    for name in old.keys() - new.keys():
        (lab.path / name).unlink()
    for name, text in new.items() - old.items():
        write(lab.path / name, text)
        if name == "kept.txt":
            os.utime(lab.path / name, earlier)
    rerun, fresh = run(lab, "results"), run(lab, "fresh")

    for rows in before, fresh:
        assert set(rows.status) == {"ok"}, f"invalid case: {rows.message.tolist()}"
    assert (before.x != fresh.x).all(), "invalid case: the edit changes nothing"
    assert_same(rerun, fresh)
