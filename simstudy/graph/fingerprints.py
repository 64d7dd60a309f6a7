"""Digest the code, declared inputs and library versions behind a method's rows.

A `Code` lists all of that by name. For a method whose function calls `clip`, it has among others:

    "numpy"                  its version
    "method | its function"  a digest of the function, as each step has
    "method | clip"          a digest of the helper
    "method | all of it"     a digest of all the step's parts, which shows if the step was edited

The fingerprint is the digest of the whole `Code`, and rows are reused only under the same one. The
`Code` is stored with them, so that a later run can say that `clip` changed.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, cached_property

from simstudy.config.steps import Role
from simstudy.core import streams
from simstudy.core.errors import listing
from simstudy.core.messages import Target
from simstudy.graph.code import MAY_FOLLOW, StudyCode
from simstudy.inputs.names import in_words, input_digest
from simstudy.languages import releases
from simstudy.languages.sources import ORDER
from simstudy.store.cell_id import Code, Inputs

# Raise the number when the rule comes to see more, so that rows stored before are not trusted.
RULE = {"simstudy's rule": "5"}
_SHARED = "what the steps share"
# The parts of one step, other than its definitions. No definition can have such a name.
_FUNCTION, _WHOLE = "its function", "all of it"
_PLACE = "its place"  # the function's file and name, if the step has no wiring
_ON_IMPORT = "its files"  # the statements that define no name
_SPARES = "may spare"  # whether it reaches the other steps only through its value
_OF_STEP = " | "  # stands between a step and one of its parts


def _key(role: Role, part: str) -> str:
    """Name a step's part in a `Code`, without a method's label, which is free to change."""
    names = () if role.kind == "method" else (role.family, role.label)
    return " ".join(filter(None, (role.kind, *names))) + _OF_STEP + part


def _reaching(role: Role, roles: Iterable[Role]) -> list[Role]:
    """List the steps whose files and libraries may take effect in a step."""
    kinds = {role.kind, *MAY_FOLLOW[role.kind]}
    if role.kind == "method":
        kinds.add("score")
    return [step for step in roles if step.kind in kinds]


def _only_imports_differ(key: str, old: Code, new: Code) -> bool:
    """When a step's place comes to count, or ceases to, so do the imports of its definitions."""
    place = key.rpartition(_OF_STEP)[0] + _OF_STEP + _PLACE
    if (place in old) == (place in new) or not (key in old and key in new):
        return False
    before, after = set(old[key].split()), set(new[key].split())
    return before < after if place in new else after < before


class Fingerprints:
    """Makes the fingerprints under which rows are stored. `codes` has their `Code`s."""

    def __init__(self, code: StudyCode, foreign_versions: Mapping[Target, dict[str, str]]) -> None:
        self._code, self._foreign_versions = code, foreign_versions
        self._versions, self._parts = cache(releases.versions), cache(self._find_parts)
        self._roles: dict[tuple[str, str], Role] = {}  # by the key and the digest of a whole step
        self.codes: dict[str, Code] = {}
        names = sorted({name for step in code.steps.values() for name in step.declared})
        self.declared: Inputs = {name: input_digest(code.config.folder, name) for name in names}

    @cached_property
    def versions(self) -> dict[str, str]:
        """The versions of all the languages and libraries that the study's files import."""
        versions = self._versions(frozenset(self._code.imports)).copy()
        for foreign in self._foreign_versions.values():
            versions |= foreign
        return versions

    def of_steps(self, roles: Iterable[Role]) -> str:
        """Digest those steps' code, declared inputs, and library versions and settings."""
        steps = {role: self._code.steps[role] for role in roles}
        code = RULE | {_SHARED: self._shared(list(steps))}
        for role, step in steps.items():
            parts = self._libraries(role)
            parts |= {name: str(self.declared[name]) for name in step.declared}
            for part, digests in self._parts(role).items():
                parts[_key(role, part)] = " ".join(sorted(set(digests.values())))
            imported = {steps[felt].sources.outline.on_import for felt in _reaching(role, steps)}
            whole = streams.key(RULE, sorted(parts.items()), sorted(imported - {""})).hex()
            may_spare = self._code.may_spare(role, steps.keys() - {role})
            code |= parts | {_key(role, _WHOLE): whole, _key(role, _SPARES): str(may_spare)}
            self._roles.setdefault((_key(role, _WHOLE), whole), role)
        fingerprint = streams.key(sorted(code.items())).hex()
        self.codes[fingerprint] = code
        return fingerprint

    def with_part(self, fingerprint: str, name: str, part: str) -> str:
        """Extend a fingerprint by one more part of its `Code`."""
        extended = streams.key(fingerprint, part).hex()
        self.codes[extended] = self.codes[fingerprint] | {name: part}
        return extended

    def unchanged_steps(self, old: Code, new: Code, roles: Iterable[Role]) -> set[Role]:
        """Find the steps that give the same value as before, if their inputs are the same."""
        roles = list(roles)
        if old.get(_SHARED) != new[_SHARED]:
            return set()
        # A step can use a library that it never imports, through a value such as a DataFrame.
        updated = {
            role
            for role in roles
            if any(old.get(name, now) != now for name, now in self._libraries(role).items())
        }
        return {
            role
            for role in roles
            if old.get(_key(role, _WHOLE)) == new[_key(role, _WHOLE)]
            and updated.isdisjoint(_reaching(role, roles))
        }

    def sparing_steps(self, old: Code, new: Code, roles: Iterable[Role]) -> set[Role]:
        """Find the steps that reach the others only through their values, both then and now."""
        keys = {role: _key(role, _SPARES) for role in roles}
        return {role for role, key in keys.items() if old.get(key) == new[key] == str(True)}

    def changes(self, old: Code, new: Code) -> list[str]:
        """Name what has changed under the same `RULE`, by its present name."""
        differing = {key for key in old.keys() | new.keys() if old.get(key) != new.get(key)}
        differing = {key for key in differing if not _only_imports_differ(key, old, new)}
        parts = {key: key.rpartition(_OF_STEP)[2] for key in differing}
        vague = {key for key in differing if parts[key] in (_PLACE, ORDER, _SHARED)}
        exact = {key for key in differing - vague if parts[key] not in (_WHOLE, _SPARES)}
        edited = exact & old.keys() & new.keys()
        moved = {key for key in vague if parts[key] == _PLACE}
        # Name only the most telling kind of change, since an edit brings the vaguer kinds with it.
        keys = edited or exact or moved or vague or differing
        roles = self._code.config.study.steps.keys() & self._code.steps.keys()
        newly_loaded = {name for role in roles for name in self._libraries(role)} - old.keys()
        words = {word for key in keys - newly_loaded for word in self._words(key, new)}
        words -= {word.rpartition(":")[0] for word in words}  # a file, beside a definition in it
        if libraries := sorted(keys & newly_loaded):
            words.add(f"the use of {listing(libraries, most=3)}")
        return sorted(words)

    def _words(self, key: str, code: Code) -> list[str]:
        """Name a part of a `Code` as the user knows it."""
        step, _, part = key.rpartition(_OF_STEP)
        whole = step + _OF_STEP + _WHOLE
        if not (role := self._roles.get((whole, code.get(whole, "")))):
            return [in_words(part)]
        use = self._code.config.study.steps[role].use
        if part == _PLACE:
            return [f"the name or the file of {use}"]
        if part == ORDER:
            return [f"what the files of {use} do as they load"]
        if part == _ON_IMPORT and key not in code:
            return [f"the file of {use}"]
        if part in (_FUNCTION, _WHOLE, _SPARES):
            return [use]
        return list(self._parts(role).get(part, [part]))

    def _find_parts(self, role: Role) -> dict[str, dict[str, str]]:
        """Group a step's digests by a name that stays the same if the code moves to another file.

        For example, "helpers.py:clip" and its digest go in the group "clip".
        """
        step = self._code.steps[role]
        outline, parts = step.sources.outline, defaultdict[str, dict[str, str]](dict)
        for name, digest in step.sources.parts.items():
            if name in (outline.function, ORDER) or (outline.wiring and name in outline.passed_on):
                continue
            rest = _ON_IMPORT if outline.wiring else name
            parts[name.rpartition(":")[2] if ":" in name else rest][name] = digest
        parts[_FUNCTION] = {"": outline.function_digest or str(step.target)}
        parts[ORDER] = {ORDER: outline.wiring or step.digest}
        if not outline.wiring:
            parts[_PLACE] = {"": repr(tuple(step.target))}
        return parts

    def _libraries(self, role: Role) -> dict[str, str]:
        step = self._code.steps[role]
        found = self._versions(frozenset(step.sources.libraries)).copy()
        for name, settings in self._code.library_settings.items():
            if name in found:
                found[f"the settings of {name}"] = repr(sorted(settings.items()))
        return self._foreign_versions.get(step.target, {}) | found

    def _shared(self, roles: list[Role]) -> str:
        """Digest which steps share which globals, since a copy in another file is not shared."""
        steps = {_key(role, ""): self._code.steps[role] for role in roles}
        files = {key: (step.target.root, step.target.module) for key, step in steps.items()}
        users = defaultdict(list)
        for key, step in sorted(steps.items()):
            if (state := step.sources.outline.state) is None:  # so any step's file may matter
                return streams.key(files).hex()
            for name, number in state.items():
                users[name].append((key, number))
        return streams.key(sorted(sharers for sharers in users.values() if len(sharers) > 1)).hex()
