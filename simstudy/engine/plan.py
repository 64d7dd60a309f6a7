"""Lay out a study: for each condition and method, what to call and what identifies its rows."""

import os
from dataclasses import dataclass
from pathlib import Path

from simstudy.config.binding import Signature, check_binding, factors_taken, supplied
from simstudy.config.document import Place
from simstudy.config.study import Condition, Step
from simstudy.engine import libraries, streams
from simstudy.engine.gather import Gathered
from simstudy.engine.messages import Call, Job
from simstudy.engine.watch import input_digest, input_name
from simstudy.engine.worker import Loaded
from simstudy.store.files import digest
from simstudy.store.shard import CellId, Code, Inputs


@dataclass(frozen=True)
class Cell:
    """Two cells have the same `id` when the factors that differ reach neither's functions."""

    condition: int
    label: str
    id: CellId
    data: Call
    method: Call
    score: Call | None


def make_job(gathered: Gathered) -> Job:
    study, inputs = gathered.study, {name for own in gathered.inputs.values() for name in own}
    return Job(
        gathered.folder,
        gathered.files,
        gathered.targets,
        tuple(sorted(inputs)),
        study.seed,
        study.timeout,
    )


class Plan:
    """Making one raises every problem that the config and its code have."""

    def __init__(self, gathered: Gathered, loaded: Loaded) -> None:
        self.gathered, self.study = gathered, gathered.study
        self.signatures: dict[Place, Signature] = loaded.signatures
        for place, problem in loaded.problems.items():
            gathered.document.complain((*place, "use"), problem)
        check_binding(self.study, self.signatures, gathered.document)
        gathered.document.stop_if_wrong()

        self._taken = {
            place: factors_taken(self.study, signature)
            for place, signature in self.signatures.items()
        }
        self.inputs: Inputs = {}
        self.codes: dict[str, Code] = {}
        self._code_ids = {label: self._code_id(label) for label in self.study.methods}

    def cells(self) -> list[Cell]:
        conditions = enumerate(self.study.conditions)
        return [cell for number, levels in conditions for cell in self.cells_at(number, levels)]

    def cells_at(self, number: int, condition: Condition) -> list[Cell]:
        study, place = self.study, ("data",)
        arguments = self._arguments(place, study.data, condition)
        stream = streams.data_key(study.seed, arguments, self.signatures[place].defaults)
        data, data_identity = self._call(place, study.data, condition, stream)
        score, score_identity = None, None
        if study.score:
            score_stream = streams.score_key(stream)
            score, score_identity = self._call(("score",), study.score, condition, score_stream)
        cells = []
        for label, step in study.methods.items():
            method_stream = streams.method_key(stream, label)
            method, identity = self._call(("methods", label), step, condition, method_stream)
            key = streams.key(
                study.seed, label, step.batch, data_identity, identity, score_identity
            )
            cell_id = CellId(key.hex(), self._code_ids[label])
            cells.append(Cell(number, label, cell_id, data, method, score))
        return cells

    def _arguments(self, place: Place, step: Step, condition: Condition) -> dict[str, object]:
        # Sorted, so that the order of keys in the file cannot reach a function's **kwargs.
        arguments = step.arguments | {name: condition[name] for name in self._taken[place]}
        return dict(sorted(arguments.items()))

    def _call(
        self, place: Place, step: Step, condition: Condition, stream: bytes
    ) -> tuple[Call, object]:
        """The call, and what identifies its results. There 1 and 1.0 differ, as in Python."""
        signature, arguments = self.signatures[place], self._arguments(place, step, condition)
        taken = tuple(name for name in supplied(place) if name in signature.parameters)
        # As `repr`, since a function can see the order of keys inside an argument.
        identity = step.use, repr(streams.without_defaults(arguments, signature.defaults))
        return Call(place, arguments, stream, taken), identity

    def _code_id(self, label: str) -> str:
        gathered, code, imports = self.gathered, dict[str, str](), set()
        for place in {("data",), ("methods", label), ("score",)} & gathered.sources.keys():
            code |= {name: digest(text) for name, text in gathered.sources[place].files.items()}
            imports |= gathered.sources[place].imports
            for given in gathered.inputs[place]:
                name = input_name(Path(os.path.normpath(gathered.folder / given)), gathered.folder)
                if name not in self.inputs:
                    self.inputs[name] = input_digest(gathered.folder, name)
                code[name] = str(self.inputs[name])
        code |= libraries.versions(imports)
        code_id = streams.key(code).hex()
        self.codes[code_id] = code
        return code_id
