"""Digest the code, declared inputs and library versions behind a method's rows."""

from collections.abc import Iterable, Mapping
from functools import cache, cached_property

from simstudy.config.steps import Role
from simstudy.core import streams
from simstudy.core.messages import Target
from simstudy.graph.code import StudyCode
from simstudy.inputs.names import input_digest
from simstudy.languages import libraries
from simstudy.store.shard import SETUP_VALUE, Code, Inputs

# Raise the number when the rule comes to see more, so that rows stored before are not trusted.
RULE = {"simstudy's rule": "4"}


class Fingerprints:
    """Makes the fingerprints under which a study's rows are stored.

    `codes` has what went into each fingerprint, so that a later run can say what changed.
    """

    def __init__(self, code: StudyCode, foreign_versions: Mapping[Target, dict[str, str]]) -> None:
        self._code, self._foreign_versions = code, foreign_versions
        self._versions = cache(libraries.versions)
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
        code, imports = dict(RULE), set()
        for step in map(self._code.steps.__getitem__, roles):
            for name, part in step.sources.parts.items():
                code[name] = part if code.get(name, part) == part else f"{code[name]} {part}"
            code |= self._foreign_versions.get(step.target, {})
            code |= {name: str(self.declared[name]) for name in step.declared}
            imports |= step.sources.libraries
        code |= self._versions(frozenset(imports))
        for name, settings in self._code.library_settings.items():
            if name in code:
                code[f"the settings of {name}"] = repr(sorted(settings.items()))
        self.codes[fingerprint := streams.key(code).hex()] = code
        return fingerprint

    def with_setup(self, fingerprint: str, name: str, value_digest: str) -> str:
        """Extend a fingerprint so that it also depends on a set-up's value."""
        new = streams.key(fingerprint, value_digest).hex()
        self.codes.setdefault(
            new, self.codes[fingerprint] | {f"{SETUP_VALUE} {name}".strip(): value_digest}
        )
        return new
