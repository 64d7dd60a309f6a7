"""Describe a Python step's code apart from where it stands, and find the state that it can reach.

The counted statements form a graph, in which each name leads to the definition that it stands for.
Two steps with the same graph do the same, whatever their files and their own names are. The digest
of that graph is the step's wiring. It is why moving or renaming a function keeps its rows.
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
        counted, named = self._counted, self._rule.lookup(file, (name,)) or {ANY_NAME}
        definitions = [statement for statement in named if not self._is_own_import(statement)]
        on_import, reached = self._reach(self._run_on_import), self._reach(named, strings)
        import_digest = self._digest_on_import(on_import)
        others = self._reach(counted.keys() - named, strings)
        if ANY_NAME in reached | others or len(definitions) != 1:
            return Outline(on_import=import_digest)
        function = definitions[0]
        is_named = function in others or function in self._rule.named_by(function)
        own_digest = function.digest if is_named else effects.nameless_digest(function)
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

    def _digest_on_import(self, statements: set[Statement]) -> str:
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
        """Follow names from some statements. Code that counts whole reaches `ANY_NAME`."""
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
        self, statements: set[Statement], first: dict[Statement, str], strings: set[str]
    ) -> tuple[str, dict[Statement, str]]:
        """Digest the statements' graph and label them, or give "" if their place may matter.

        `first` has the statement to start from, with the digest to use for it.
        """
        rule, counted, words = self._rule, self._counted, self._words(statements, strings)
        if not all(map(self._is_movable, statements)):
            return "", {}
        kept = [
            statement
            for statement in counted
            if statement in statements and not self._is_own_import(statement)
        ]
        # A library's import means the same in any file, but a copy of anything else is another.
        order = [
            statement
            for statement in kept
            if not (statement.is_import and rule.is_plain(statement))
        ]
        order.sort(key=lambda statement: (statement not in first, statement.digest))
        labels, copies = {}, Counter[str]()
        for statement in order:
            digest = first.get(statement, statement.digest)
            copies[digest] += 1
            labels[statement] = f"{digest} {copies[digest]}"
        graph, known = list[object](), set(kept)
        for statement in order:
            links = []
            for name, found in rule.meanings(statement, words):
                targets = {labels.get(meant, meant.digest) for meant in found & known}
                if len(targets) > 1 or (found and not targets):
                    return "", {}  # the order of running decides what the name stands for
                links += [(name, target) for target in targets]
            graph.append([labels[statement], links])
        # Settings are kept by file, so it matters which of these statements share one.
        files = list(dict.fromkeys(counted[statement] for statement in self._run_on_import))
        for statement in kept:
            if rule.has_a_place(statement, counted[statement]):
                place = True if rule.is_plain(statement) else files.index(counted[statement])
                graph.append([labels.get(statement, statement.digest), place])
        return streams.key(graph).hex(), labels

    def _is_movable(self, statement: Statement) -> bool:
        names = effects.movable_unless_own(statement)
        if names is None or effects.knows_its_place(statement) or "*" in statement.binds:
            return False
        return self._rule.are_libraries(self._counted[statement], names)

    def _state(self, reached: set[Statement]) -> set[Statement]:
        """The statements whose values the step may alter, or may see altered."""
        state = set(filter(effects.may_hold_state, reached))
        for statement in reached:  # a function that is not just called may be given attributes
            for name, found in self._rule.meanings(statement, set()):
                for function in filter(effects.is_a_function, found):
                    has_attribute = len(name) > 1 and name[-1] not in function.binds
                    if has_attribute or name[-1] in statement.hands_on:
                        state.add(function)
        # What runs on import may have put one of these inside another.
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
