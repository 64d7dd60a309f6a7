"""Measure text in inches and wrap it to fit, so that none overlaps or is clipped."""

from functools import lru_cache

import matplotlib
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from simstudy.core.errors import printable

NORMAL, SMALL = 8.0, 7.0  # points
POINTS_PER_INCH = 72
_LINE_SPACING = 1.22  # times the type size


@lru_cache(maxsize=5000)
def _advance(letter: str, fonts: tuple[str, ...]) -> float:
    """Return the width that a letter adds to a line, in inches at a size of one point."""

    def width(text: str) -> float:
        font = FontProperties(family=list(fonts), size=100)
        return float(text_to_path.get_text_width_height_descent(text, font, False)[0])

    # Between two bars, since a space alone has no width.
    return (width(f"|{letter}|") - width("||")) / (100 * POINTS_PER_INCH)


def width_of(text: str, size: float) -> float:
    fonts = tuple(matplotlib.rcParams["font.family"])
    return size * max(sum(_advance(letter, fonts) for letter in line) for line in text.split("\n"))


def height_of(text: str, size: float) -> float:
    return (text.count("\n") + 1) * _LINE_SPACING * size / POINTS_PER_INCH if text else 0.0


def fitted(text: str, room: float, size: float, most_lines: int = 3) -> str:
    """Wrap a text of `size` points to a width of `room` inches.

    One that is too long loses its middle, since long names differ at their ends.
    """
    text = printable(text, keep="")
    text = text if len(text) < 400 else f"{text[:200]}…{text[-200:]}"  # to save time

    def fits(line: str) -> bool:
        return width_of(line, size) <= room

    lines = [""]
    for phrase in text.replace(" = ", "\xa0=\xa0").split(" "):  # a factor keeps its level if it can
        for word in [phrase] if fits(phrase) else phrase.split("\xa0"):
            longer = f"{lines[-1]} {word}".lstrip(" ")
            if fits(longer):
                lines[-1] = longer
                continue
            if lines[-1]:
                lines.append("")
            for letter in word:
                if not fits(lines[-1] + letter):
                    lines.append("")
                lines[-1] += letter
    if len(lines) > most_lines:
        tail = " ".join(lines[most_lines - 1 :])
        head = lines[0][: len(lines[0]) // 2] if most_lines == 1 else ""
        while len(tail) > 1 and not fits(f"{head}…{tail}"):
            tail = tail[1:]
        lines[most_lines - 1 :] = [f"{head}…{tail}"]
    return "\n".join(lines)
