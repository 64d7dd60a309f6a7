"""Give each method a colour, a marker and a line style, which it keeps in every figure."""

from typing import Any

# Okabe and Ito's colours, then Paul Tol's. Marker and dashes tell methods apart in greyscale.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00"),
    *("#56B4E9", "#882255", "#999933", "#332288", "#888888", "#44AA99"),
)
_MARKERS = "os^DvPX<>p*hd"
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5)), (0, (8, 2)))
# R's nearest markers and dashes, as values of `pch` and `lty`.
_R_MARKERS = (16, 15, 17, 18, 25, 3, 4, 2, 6, 0, 8, 1, 5)
_R_DASHES = ("solid", "42", "11", "5212", "82")


def style_of(position: int, for_r: bool = False) -> dict[str, Any]:
    """Return the style of the method, or of the level, at a position among its kind."""
    markers, dashes = (_R_MARKERS, _R_DASHES) if for_r else (_MARKERS, _DASHES)
    return {
        "color": COLOURS[position % len(COLOURS)],
        "marker": markers[position % len(markers)],
        "linestyle": dashes[position % len(dashes)],
    }
