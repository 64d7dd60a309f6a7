"""This module holds what all figures share: the style, fonts for users' text, PNG and PDF."""

import io
import textwrap
import threading
import unicodedata
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from fontTools import subset  # type: ignore[import-untyped]
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from PIL import Image

from simstudy.core.errors import printable
from simstudy.core.logs import silenced

WIDTH = 7.2  # inches: a journal's full text width
_DPI = 300
_FONT = "DejaVu Sans"
_STYLE: dict[Any, Any] = {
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
    "savefig.dpi": _DPI,
    "legend.columnspacing": 1.2,
    "legend.labelspacing": 0.35,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
}
_one_at_a_time = threading.RLock()  # matplotlib's settings are global


@contextmanager
def styled(texts: Iterable[str]) -> Iterator[None]:
    """Apply simstudy's style to the figures that are made inside this context.

    `texts` are the users' words that the figures may show, for which fonts must be found.
    """
    quiet = silenced("matplotlib", "fontTools")
    with _one_at_a_time, quiet, matplotlib.rc_context(), warnings.catch_warnings(action="ignore"):
        matplotlib.rcdefaults()
        extra = _fallback_fonts({letter for text in texts for letter in text if letter > "~"})
        # Journals ask for TrueType, but matplotlib cannot embed most Chinese fonts that way.
        fonts: dict[Any, Any] = {"font.family": [_FONT, *extra], "pdf.fonttype": 3 if extra else 42}
        matplotlib.rcParams.update(_STYLE | fonts)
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
    if not (letters := lacking(font_manager.findfont(_FONT))):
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


class StyledFigure(Figure):
    """This figure keeps its style after `styled` has ended.

    It has to, since matplotlib makes ticks and fonts only when it draws.
    """

    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__(*args, **keywords)
        keys: list[Any] = [*_STYLE, "font.family", "pdf.fonttype"]
        self._style = {key: matplotlib.rcParams[key] for key in keys}

    def draw(self, renderer: Any) -> None:
        with _one_at_a_time, matplotlib.rc_context(self._style):
            super().draw(renderer)

    def savefig(self, *args: Any, **keywords: Any) -> None:
        with _one_at_a_time, silenced("fontTools"), matplotlib.rc_context(self._style):
            super().savefig(*args, **keywords)

    def _repr_png_(self) -> bytes:
        """Show the figure in a notebook, in which pyplot may never have been started."""
        png = io.BytesIO()
        self.savefig(png, format="png", dpi=150)
        return png.getvalue()


def new_figure(height: float, width: float = WIDTH, layout: str | None = "constrained") -> Figure:
    figure = StyledFigure((width, height), layout=layout)
    FigureCanvasAgg(figure)
    return figure


def render(figure: Figure) -> tuple[bytes, bytes]:
    """Return the figure as PNG and as PDF, undated so that equal figures give equal files."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)  # or each format would lay it out again
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(io.BytesIO(), format="raw")
    assert isinstance(figure.canvas, FigureCanvasAgg)
    picture = Image.fromarray(np.array(figure.canvas.buffer_rgba()))
    with ThreadPoolExecutor(1) as beside, _embedding_only_shapes():  # another core compresses it
        saved = beside.submit(lambda: picture.convert("RGB").save(png, "png", dpi=(_DPI, _DPI)))
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        saved.result()
    return png.getvalue(), pdf.getvalue()


@contextmanager
def _embedding_only_shapes() -> Iterator[None]:
    """Leave a font's rules for placing letters out of a PDF, which has placed them all.

    Cutting those down to the letters used takes longer than the drawing, and matplotlib has no
    setting for it.
    """

    def load_font(*given: Any, **keywords: Any) -> Any:
        font = usual(*given, **keywords)
        for table in {"GDEF", "GPOS", "GSUB", "MATH", "kern"}.intersection(font.keys()):
            del font[table]
        return font

    with _one_at_a_time:
        usual, subset.load_font = subset.load_font, load_font
        try:
            yield
        finally:
            subset.load_font = usual


def wrapped(text: str, width: int, most_lines: int = 3) -> str:
    """Wrap a text at `width` characters, in at most `most_lines` lines.

    Too long a text loses its middle, since long names tend to differ at their ends.
    """
    if any(unicodedata.east_asian_width(letter) in "WF" for letter in text):
        width = width * 3 // 5
    plain = printable(text, keep="")
    lines = textwrap.wrap(plain.replace(" = ", "\xa0=\xa0"), width)  # a factor keeps its level
    if len(lines) > most_lines:
        lines[most_lines - 1 :] = ["…" + " ".join(lines[most_lines - 1 :])[1 - width :]]
    return "\n".join(lines)
