"""Record what later runs learnt about the cache's rows, so that shards need no rewriting."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from simstudy.store import files
from simstudy.store.shard import Code, Piece, Shard

NOTES = "notes.json"


@dataclass
class Notes:
    """Holds the corrections and findings that `notes.json` stores beside the shards.

    A piece is known by its shard's name and its offset.
    """

    set_aside: list[str] = field(default_factory=list)  # pieces that an audit doubted
    # By a method's code and label: an account of its kept rows, and the shards that hold them.
    kept: dict[str, str] = field(default_factory=dict)
    kept_in: dict[str, list[str]] = field(default_factory=dict)
    # Pieces that stand for another code's, as their set-up value is the same but for its last bits.
    recoded: dict[str, str] = field(default_factory=dict)
    codes: dict[str, Code] = field(default_factory=dict)
    unrepeatable: dict[str, list[str]] = field(default_factory=dict)  # by a method's code and label

    unmixed: list[str] = field(default_factory=list)  # batched methods that keep rows apart
    unexplained: dict[str, list[str]] = field(default_factory=dict)  # outputs that differed once
    timings: dict[str, tuple[int, float]] = field(default_factory=dict)  # by a step's code and name
    last_codes: list[str] = field(default_factory=list)  # of the cells of the last finished run

    @classmethod
    def read(cls, cache: Path) -> "Notes":
        try:
            return cls(**json.loads((cache / NOTES).read_bytes()))
        except (OSError, ValueError, TypeError):  # the audit finds it all again
            return cls()

    def update(self, other: "Notes") -> None:
        self.set_aside = list(dict.fromkeys([*self.set_aside, *other.set_aside]))
        self.kept |= other.kept
        self.kept_in |= other.kept_in
        self.timings |= other.timings
        self.unexplained |= other.unexplained
        self.recoded |= other.recoded
        self.codes |= other.codes
        self.unrepeatable |= other.unrepeatable
        self.unmixed = list(dict.fromkeys([*self.unmixed, *other.unmixed]))

    def write(self, cache: Path) -> None:
        if self != Notes() or (cache / NOTES).exists():
            files.write(cache / NOTES, json.dumps(asdict(self)).encode())

    def applied(self, shards: Sequence[Shard]) -> list[Shard]:
        """Return the shards without the pieces that were set aside, and with any recoding done."""
        doubted = set(self.set_aside)
        return [
            replace(
                shard,
                codes=self.codes | shard.codes,
                pieces=[
                    piece._replace(code=self.recoded[name]) if name in self.recoded else piece
                    for piece in shard.pieces
                    if (name := piece_name(shard, piece)) not in doubted
                ],
            )
            for shard in shards
        ]


def piece_name(shard: Shard, piece: Piece) -> str:
    return f"{shard.path.stem}:{piece.offset}"
