"""Set the style that all figures share, with fonts for users' text.

It imports little of matplotlib, since a report whose figures are all kept needs only this.
"""

import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from simstudy.core.logs import silenced

DPI = 300
_FONT = "DejaVu Sans"
_TYPE_3, _TRUETYPE = 3, 42  # matplotlib's codes for the two ways to embed a font
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # users' dollar signs stay dollar signs
    "text.hinting": "no_hinting",  # so that a text has one width at every resolution
    "font.size": 8,
    "figure.dpi": 150,
    "figure.labelsize": "medium",
    "figure.constrained_layout.wspace": 0.07,
    "axes.titlesize": "medium",
    "axes.titley": 1.0,  # automatic placement doubles the time to draw a panel
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 6),
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "xtick.major.size": 3,
    "ytick.major.size": 3,
    "xtick.major.pad": 2.5,
    "ytick.major.pad": 2.5,
    "savefig.dpi": DPI,
    "legend.columnspacing": 1.2,
    "legend.labelspacing": 0.35,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
}
one_at_a_time = threading.RLock()  # matplotlib's settings are global


@contextmanager
def styled(texts: Iterable[str]) -> Iterator[None]:
    """Apply simstudy's style to the figures that are made inside this context.

    `texts` are the users' words that the figures may show, for which fonts must be found.
    """
    quiet = silenced("matplotlib", "fontTools")
    with one_at_a_time, quiet, matplotlib.rc_context(), warnings.catch_warnings(action="ignore"):
        matplotlib.rcdefaults()
        extra = _fallback_fonts({letter for text in texts for letter in text if letter > "~"})
        # Journals ask for TrueType, but matplotlib cannot embed most Chinese fonts that way.
        font_type = _TYPE_3 if extra else _TRUETYPE
        fonts: dict[Any, Any] = {"font.family": [_FONT, *extra], "pdf.fonttype": font_type}
        matplotlib.rcParams.update(STYLE | fonts)
        yield


def tools_in_use() -> list[str]:
    """Name matplotlib's version and the fonts of the present style, which shape a figure too."""
    return [matplotlib.__version__, *matplotlib.rcParams["font.family"]]


def _fallback_fonts(letters: set[str]) -> list[str]:
    """Find and register installed fonts for the letters that the usual font lacks."""

    def lacking(path: str) -> set[str]:
        font = FT2Font(path)
        return {letter for letter in letters if not font.get_char_index(ord(letter))}

    names: list[str] = []
    letters = lacking(font_manager.findfont(_FONT))
    if not letters:
        return names
    # Not matplotlib's own list, which misses the fonts installed since it was cached.
    paths = sorted(font_manager.findSystemFonts())
    for path in sorted(paths, key=lambda path: ("Regular" not in path, "Sans" not in path)):
        try:
            if (left := lacking(path)) != letters:
                font_manager.fontManager.addfont(path)
                names.append(FT2Font(path).family_name)
                letters = left
        except (OSError, RuntimeError, NotImplementedError):  # a bitmap or damaged font
            continue
        if not letters:
            break
    return names
