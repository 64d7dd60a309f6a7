"""Describe a Python step so that moving or renaming its function keeps its rows.

Say that `fit` calls `clip`, which uses `LIMIT`. These statements form the graph fit → clip → LIMIT.
Its digest, the step's wiring, holds no path and not the name `fit`, so it stays the same if `clip`
moves to helpers.py. Code that may depend on its place, as by `__file__`, gets no wiring.

The outline also lists the step's state: the mutable globals that it reaches, such as `SEEN = []`.
Two steps that share one can affect each other, so neither's call may be skipped.
"""

from collections import Counter
from collections.abc import Iterable
from functools import cache

from simstudy.core import streams
from simstudy.languages.python import effects
from simstudy.languages.python.rule import ANY_NAME, Rule, names_in
from simstudy.languages.python.statements import Dotted, Statement
from simstudy.languages.sources import Outline


class Outliner:
    """Outlines one step, given the files that it loads and the statements that count for it."""

    def __init__(self, rule: Rule, loaded: list[str], counted: dict[Statement, str]) -> None:
        self._rule, self._loaded, self._counted = rule, loaded, counted
        self._run_on_import = [statement for statement in counted if not rule.is_plain(statement)]
        self._is_own_import = cache(rule.is_own_import)

    def outline(self, file: str, name: str, strings: set[str]) -> Outline:
        """Outline the function `name` of a file, whose arguments hold `strings`."""
        counted = self._counted
        # The function's definition, and any imports that pass it on from another file.
        named = self._rule.lookup(file, (name,)) or {ANY_NAME}
        definitions = [statement for statement in named if not self._is_own_import(statement)]
        import_digest = self._digest_on_import()
        reached = self._reach(named, strings)
        reached_by_rest = self._reach(counted.keys() - named, strings)
        if ANY_NAME in reached | reached_by_rest or len(definitions) != 1:
            return Outline(on_import=import_digest)
        function = definitions[0]
        name_matters = function in reached_by_rest or function in self._rule.named_by(function)
        own_digest = function.digest if name_matters else effects.nameless_digest(function)
        wiring, labels = self._wiring(set(counted), {function: own_digest}, strings)
        state = {
            f"{counted[holder]} {holder.digest}": labels.get(holder, holder.digest)
            for holder in self._state(reached)
        }
        return Outline(
            function=f"{counted[function]}:{function.binds[0]}",
            function_digest=own_digest,
            wiring=wiring,
            passed_on={
                f"{file}:{statement.binds[0]}"
                for statement, file in counted.items()
                if self._is_own_import(statement)
            },
            on_import=import_digest,
            state=None if any(map(self._leaks, counted)) else state,
        )

    def _digest_on_import(self) -> str:
        """Digest what the files do as they load: by its wiring, or else with their paths."""
        statements = self._reach(self._run_on_import)
        if not statements:
            return ""
        if ANY_NAME not in statements:
            wiring, _ = self._wiring(statements, {}, set())
            if wiring:
                return wiring
        in_order = {
            statement: file for statement, file in self._counted.items() if statement in statements
        }
        return streams.key(self._rule.parts(in_order)).hex()

    def _reach(self, start: Iterable[Statement], strings: Iterable[str] = ()) -> set[Statement]:
        """Find all that some statements use, however indirectly. `eval` reaches `ANY_NAME`."""
        found = set(start)
        while not any(statement.may_use_any_name for statement in found):
            more = set[Statement]().union(*map(self._rule.named_by, found))
            for word in self._words(found, strings):
                more = more.union(*(self._rule.lookup(file, word) for file in self._loaded))
            if more <= found:
                return found
            found |= more
        return {ANY_NAME, *self._counted}

    def _words(self, statements: set[Statement], strings: Iterable[str]) -> set[Dotted]:
        """The words in the statements' strings and in `strings` that name a definition."""
        words = names_in(set(strings).union(*(statement.strings for statement in statements)))
        lookup = self._rule.lookup
        return {word for word in words if any(lookup(file, word) for file in self._loaded)}

    def _wiring(
        self, statements: set[Statement], root: dict[Statement, str], strings: set[str]
    ) -> tuple[str, dict[Statement, str]]:
        """Digest the statements' graph, and give its nodes' labels. "" says that places may matter.

        `root` has the step's own function, if it is among them, with the digest to use for it.
        """
        if not all(map(self._is_movable, statements)):
            return "", {}
        kept = [
            statement
            for statement in self._counted
            if statement in statements and not self._is_own_import(statement)
        ]
        labels, words = self._labels(kept, root), self._words(statements, strings)
        graph, known = list[object](), set(kept)
        for statement, label in labels.items():
            links = []
            for name, found in self._rule.meanings(statement, words):
                targets = {labels.get(meant, meant.digest) for meant in found & known}
                if len(targets) > 1 or (found and not targets):
                    return "", {}  # the order of running decides what the name stands for
                links += [(name, target) for target in targets]
            graph.append([label, links])
        # Where the order of running matters, it is added. Settings are kept by file, so it also
        # matters which of the statements that run on import share one.
        files = list(dict.fromkeys(self._counted[statement] for statement in self._run_on_import))
        for statement in kept:
            file = self._counted[statement]
            if self._rule.has_a_place(statement, file):
                place = True if self._rule.is_plain(statement) else files.index(file)
                graph.append([labels.get(statement, statement.digest), place])
        return streams.key(graph).hex(), labels

    def _labels(self, kept: list[Statement], root: dict[Statement, str]) -> dict[Statement, str]:
        """Label the nodes by digest, root first. Two files' `SEEN = []` are two, and are numbered.

        A library's import means the same in any file, so it needs no label but its digest.
        """
        nodes = [node for node in kept if not (node.is_import and self._rule.is_plain(node))]
        labels, copies = {}, Counter[str]()
        for node in sorted(nodes, key=lambda node: (node not in root, node.digest)):
            digest = root.get(node, node.digest)
            copies[digest] += 1
            labels[node] = f"{digest} {copies[digest]}"
        return labels

    def _is_movable(self, statement: Statement) -> bool:
        names = effects.movable_unless_own(statement)
        if names is None or effects.knows_its_place(statement) or "*" in statement.binds:
            return False
        return self._rule.are_libraries(self._counted[statement], names)

    def _state(self, reached: set[Statement]) -> set[Statement]:
        """The statements whose values the step may alter, or may see altered."""
        state = set(filter(effects.may_hold_state, reached))
        for statement in reached:  # a function can hold state too, as in `fit.calls += 1`
            for name, found in self._rule.meanings(statement, set()):
                for function in filter(effects.is_a_function, found):
                    has_attribute = len(name) > 1 and name[-1] not in function.binds
                    if has_attribute or name[-1] in statement.hands_on:
                        state.add(function)
        # After `MODELS.append(SEEN)` on import, whoever reaches one of the two reaches both.
        tied = [
            {statement, *filter(effects.may_hold_state, self._reach([statement]))}
            for statement in self._run_on_import
        ]
        while more := set[Statement]().union(*(group for group in tied if group & state)) - state:
            state |= more
        return state

    def _leaks(self, statement: Statement) -> bool:
        """Whether it may alter something that is not among the step's state, such as a module."""
        meanings = dict(self._rule.meanings(statement, set()))
        return effects.alters_the_process(statement) or any(
            not any(map(effects.may_hold_state, found))
            for owner in effects.altered_globals(statement)
            for name, found in meanings.items()
            if name[: len(owner)] == owner
        )
