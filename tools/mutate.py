"""Score the tests of `stats` and `analysis` by the mutants that they kill.

    uv pip install --target build/mutmut mutmut==3.10.0
    PYTHONPATH=build/mutmut python -m tools.mutate survivors.txt

The mutations are mutmut's. Its own runner skips properties and module constants, which hold much
of the statistics here, so this one applies them instead: in memory, in a fork of a warm process.
No source file is written. Decorators, annotations and the defaults of fields are not mutated.
It needs `os.fork`.
"""

import argparse
import gc
import importlib
import inspect
import os
import random
import signal
import sys
import warnings
from collections import Counter, defaultdict
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import libcst as cst
import pytest
from libcst.metadata import MetadataWrapper, PositionProvider
from mutmut.mutation.mutators import mutation_operators

ROOT = Path(__file__).resolve().parents[1]
FILES = sorted(
    path for name in ("stats", "analysis") for path in ROOT.glob(f"simstudy/{name}/*.py")
)
SECONDS = 10  # after which a mutant counts as killed
_code = cst.Module([]).code_for_node


class Unit(NamedTuple):
    """A function, a method or a module's assignment, which can be replaced by itself."""

    module: ModuleType
    owner: str | None  # the class of a method
    tree: cst.CSTNode
    assignments: list[cst.CSTNode]  # all of the module's

    def runs_on_import(self):
        if self.tree in self.assignments:
            return True
        return any(f" {self.tree.name.value}(" in _code(one) for one in self.assignments)


class Mutant(NamedTuple):
    unit: Unit
    lines: range  # of the statement, or the block, that it is in
    name: str
    old: cst.CSTNode
    new: cst.CSTNode


def mutants_of(path):
    module = importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
    assert Path(module.__file__) == path, f"{module.__file__} was imported instead of {path}"
    wrapper = MetadataWrapper(cst.parse_module(path.read_text("utf-8")))
    places, body = wrapper.resolve(PositionProvider), wrapper.module.body
    assignments = [
        one
        for one in body
        if isinstance(one, cst.SimpleStatementLine)
        and isinstance(one.body[0], cst.Assign | cst.AnnAssign)
    ]
    trees = [(None, one) for one in body if one in assignments or isinstance(one, cst.FunctionDef)]
    for owner in (one for one in body if isinstance(one, cst.ClassDef)):
        methods = (one for one in owner.body.body if isinstance(one, cst.FunctionDef))
        trees += [(owner.name.value, one) for one in methods]

    def walk(unit, node, lines):
        if isinstance(node, cst.Annotation | cst.Decorator):
            return
        start, end = places[node].start, places[node].end
        if isinstance(node, cst.BaseStatement):
            lines = range(start.line, end.line + 1)
        changes = (
            new
            for kind, _, make in mutation_operators
            if isinstance(node, kind)
            for new in make(node)
        )
        for number, new in enumerate(changes):
            place = f"{start.line}:{start.column}-{end.line}:{end.column}"
            name = f"{path.parent.name}/{path.name}:{place}:{type(node).__name__}:{number}"
            yield Mutant(unit, lines, name, node, new)
        for child in node.children:
            if child in places:
                yield from walk(unit, child, lines)

    for owner, tree in trees:
        yield from walk(Unit(module, owner, tree, assignments), tree, None)


def install(unit, tree):
    """Put `tree` in the place of the unit's own, wherever the package refers to that."""
    names = vars(unit.module)
    if isinstance(tree, cst.FunctionDef):
        made, name = {}, tree.name.value
        holder = cst.ClassDef(
            cst.Name("Holder"), cst.IndentedBlock([tree.with_changes(decorators=[])])
        )
        exec(_code(holder), names, made)
        live = vars(names[unit.owner])[name] if unit.owner else names[name]
        live = inspect.unwrap(getattr(live, "fget", None) or getattr(live, "func", live))
        for part in ("__code__", "__defaults__", "__kwdefaults__"):
            setattr(live, part, getattr(vars(made["Holder"])[name], part))
    before = dict(names)
    exec("".join(_code(tree if one is unit.tree else one) for one in unit.assignments), names)
    changed = {name for name in before if names[name] is not before[name] and name[0] != "_"}
    for title, module in list(sys.modules.items()):
        if title.startswith(("simstudy.", "tests.stats.", "tests.analysis.", "tests.support.made")):
            for name, value in list(vars(module).items()):
                if name in changed and value is before[name]:
                    setattr(module, name, names[name])
                elif hasattr(value, "cache_clear"):
                    value.cache_clear()


def run(test):
    test.obj(**(test.callspec.params if hasattr(test, "callspec") else {}))


def lines_run(test):
    seen, files = set(), set(map(str, FILES))

    def trace(frame, *_):
        if frame.f_code.co_filename in files:
            seen.add((frame.f_code.co_filename, frame.f_lineno))
            return trace

    sys.settrace(trace)
    try:
        run(test)
    finally:
        sys.settrace(None)
    return seen


def killer(mutant, tests):
    """The first test that fails, or None."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            signal.alarm(SECONDS)
            install(mutant.unit, mutant.unit.tree.deep_replace(mutant.old, mutant.new))
            for test in tests:
                os.write(writer, b".")
                run(test)
            os._exit(0)
        finally:
            os._exit(1)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        started = len(pipe.read())
    return tests[max(started - 1, 0)] if os.waitpid(child, 0)[1] else None


class Scorer:
    """A pytest plugin that takes over once the tests are collected."""

    def __init__(self, options):
        self.options = options

    def pytest_runtestloop(self, session):
        assert not session.testsfailed
        warnings.simplefilter("ignore")
        tests, reaching = session.items, defaultdict(set)
        for test in tests:
            for place in lines_run(test):
                reaching[place].add(test)
        mutants = self.chosen([one for path in FILES for one in mutants_of(path)])
        gc.freeze()
        kills, totals, alive, checked = defaultdict(Counter), Counter(), Counter(), set()
        with self.options.survivors.open("w", encoding="utf-8", buffering=1) as survivors:
            for mutant in mutants:
                unit, file = mutant.unit, mutant.name.partition(":")[0]
                near = set().union(*(reaching[unit.module.__file__, at] for at in mutant.lines))
                on_import = not near or unit.runs_on_import()  # so any test may see it
                own = [test for test in tests if on_import or test in near]
                own.sort(key=lambda test: (-kills[unit.tree][test], -kills[file][test]))
                if unit.tree not in checked:
                    checked.add(unit.tree)
                    unchanged = mutant._replace(new=mutant.old)
                    assert not killer(unchanged, own[:5]), f"{mutant.name} fails with no change"
                totals[file] += 1
                if test := killer(mutant, own):
                    kills[unit.tree][test] += 1
                    kills[file][test] += 1
                else:
                    alive[file] += 1
                    old, new = (" ".join(_code(node).split()) for node in mutant[-2:])
                    print(mutant.name, old, new, sep="\t", file=survivors)
        print()
        for name, left, total in [
            *((file, alive[file], total) for file, total in totals.items()),
            ("all", alive.total(), totals.total()),
        ]:
            print(f"{name:32} {total - left:5} of {total:5} killed, {1 - left / total:.1%}")
        return True

    def chosen(self, mutants):
        options = self.options
        if options.only:
            names = {line.split("\t")[0] for line in options.only.read_text("utf-8").splitlines()}
            mutants = [one for one in mutants if one.name in names]
        size = min(options.sample or len(mutants), len(mutants))
        print(f"{size:,} of {len(mutants):,} mutants of {ROOT / 'simstudy'}", flush=True)
        return [
            mutants[at]
            for at in sorted(random.Random(options.seed).sample(range(len(mutants)), size))
        ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("survivors", type=Path, help="the file to list them in")
    parser.add_argument("--only", type=Path, help="try just the survivors of an earlier run")
    parser.add_argument("--sample", type=int, help="try this many, chosen at random")
    parser.add_argument("--seed", type=int, default=0)
    arguments = [
        str(ROOT / "tests/stats"),
        str(ROOT / "tests/analysis"),
        "-qs",
        "--assert=plain",
        "-p",
        "no:cacheprovider",
    ]
    sys.exit(pytest.main(arguments, [Scorer(parser.parse_args())]))
