"""Make figures in simstudy's style, and save them as PNG and PDF."""

import io
import textwrap
import unicodedata
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from fontTools import subset  # type: ignore[import-untyped]
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from simstudy.core.errors import printable
from simstudy.core.logs import silenced
from simstudy.report.figure_style import DPI, STYLE, one_at_a_time

WIDTH = 7.2  # inches: a journal's full text width


class StyledFigure(Figure):
    """This figure keeps its style after `styled` has ended.

    It has to, since matplotlib makes ticks and fonts only when it draws.
    """

    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__(*args, **keywords)
        keys: list[Any] = [*STYLE, "font.family", "pdf.fonttype"]
        self._style = {key: matplotlib.rcParams[key] for key in keys}

    def draw(self, renderer: Any) -> None:
        with one_at_a_time, matplotlib.rc_context(self._style):
            super().draw(renderer)

    def savefig(self, *args: Any, **keywords: Any) -> None:
        with one_at_a_time, silenced("fontTools"), matplotlib.rc_context(self._style):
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
    figure.savefig(io.BytesIO(), format="raw")  # which draws the pixels into the canvas's buffer
    assert isinstance(figure.canvas, FigureCanvasAgg)
    picture = Image.fromarray(np.array(figure.canvas.buffer_rgba()))
    # Another core compresses the PNG while this one draws the PDF.
    with ThreadPoolExecutor(1) as beside, _embedding_only_shapes():
        saved = beside.submit(lambda: picture.convert("RGB").save(png, "png", dpi=(DPI, DPI)))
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

    with one_at_a_time:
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
        width = width * 3 // 5  # since Chinese and Japanese letters are wide
    plain = printable(text, keep="")
    lines = textwrap.wrap(plain.replace(" = ", "\xa0=\xa0"), width)  # a factor keeps its level
    if len(lines) > most_lines:
        lines[most_lines - 1 :] = ["…" + " ".join(lines[most_lines - 1 :])[1 - width :]]
    return "\n".join(lines)
