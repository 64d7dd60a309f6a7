"""Keep a report's figures, so that one is drawn again only if what it shows has changed.

A figure of the user's own can only be kept, since a report runs none of their code.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from simstudy.analysis.estimates import Estimates
from simstudy.analysis.estimator import Estimator
from simstudy.core import digits
from simstudy.report.display import Labels
from simstudy.store.files import digest

INDEX = ".report-figures.json"
OWN = "own"  # the suffix of a figure that the user's function draws
# The keys of an entry that no figure shows.
_NOT_DRAWN = {"caption", "digits", "rows", "columns", "latex", "claims", "best", "best_among"}
_DIGITS = 9  # of an estimate, so that another machine's rounding is no change


class Rendered(NamedTuple):
    """This is a figure in both file formats. `code` is the digest of a user's function."""

    suffix: str
    caption: str
    notice: str
    png: bytes
    pdf: bytes
    code: str = ""


def key_of(estimates: Estimates[Estimator], labels: Labels, *more: object) -> str:
    """Digest an entry's keys, labels and estimates, and whatever `more` its figures depend on."""
    values = []
    for measured in estimates:
        estimate = measured.estimate
        numbers = [digits.short(number, _DIGITS) for number in (estimate.value, estimate.mcse)]
        about = [measured.measure, measured.place, measured.applies, measured.verdict]
        values.append([*about, estimate.replicates, *numbers])
    study = estimates.view.study  # whose order gives the colours
    shown = [estimates.entry.model_dump(exclude=_NOT_DRAWN), labels.given, values]
    return digest(repr([shown, study.methods, study.conditions, more]).encode())


class Pictures:
    """This holds each entry's figures under a key for their content.

    `code` has the present digest of each of the user's functions, if the config is at hand.
    """

    def __init__(self, code: Mapping[str, str] | None = None) -> None:
        self.code = code
        self.known: dict[str, list[Rendered]] = {}
        self.rows = ""  # a digest of all the stored and derived columns
        self._used: dict[str, str] = {}  # the stem of the files' names, by key

    def read(self, folder: Path, needs_pdf: bool = True) -> None:
        """Take in the figures of the report in a folder, unless their files have been edited."""
        try:
            for key, (stem, figures) in json.loads((folder / INDEX).read_bytes()).items():
                found = [_read(folder / "figures", stem, listed, needs_pdf) for listed in figures]
                if all(found):
                    self.known.setdefault(key, list(filter(None, found)))
        except (OSError, ValueError, TypeError, KeyError, AttributeError):
            return  # what cannot be read is drawn again

    def own_key(self, estimates: Estimates[Estimator], labels: Labels) -> str:
        return key_of(estimates, labels, self.rows)

    def own(self, key: str, use: str) -> list[Rendered]:
        """Return the figure that the user's function drew, unless that has been edited since."""
        found = self.known.get(key, [])
        return [
            figure for figure in found if self.code is None or self.code.get(use) == figure.code
        ]

    def use(self, key: str, stem: str) -> None:
        self._used[key] = stem

    def index(self) -> bytes:
        """List the figures in use, with digests in place of their files."""
        listed = {
            key: [stem, [_listed(figure) for figure in self.known[key]]]
            for key, stem in self._used.items()
        }
        return json.dumps(listed, indent=0).encode()


def _listed(figure: Rendered) -> dict[str, str]:
    return figure._asdict() | {"png": digest(figure.png), "pdf": digest(figure.pdf)}


def _read(folder: Path, stem: str, listed: dict[str, str], needs_pdf: bool) -> Rendered | None:
    contents = {"pdf": b""}
    for kind in ("png", "pdf") if needs_pdf else ("png",):
        path = folder / Path(f"{stem}--{listed['suffix']}.{kind}").name
        if not path.is_file():
            return None
        contents[kind] = path.read_bytes()
        if digest(contents[kind]) != listed[kind]:
            return None
    words = listed["suffix"], listed["caption"], listed["notice"]
    return Rendered(*words, contents["png"], contents["pdf"], listed["code"])
