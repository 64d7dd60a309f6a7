"""Inside a worker: call the user's function for a figure, with the report's style in force."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from simstudy.core.errors import BadReturn
from simstudy.core.tasks import Call, Outcome, Stop
from simstudy.languages.foreign import plain
from simstudy.report.styles import COLOURS
from simstudy.worker import exceptions
from simstudy.worker.caller import Caller

_WIDTH = 5.4  # inches, as a built-in figure of one panel has
_ASPECT = 0.6  # height over width


def draw(
    call: Call,
    caller: Caller,
    given: dict[str, Any],
    size: list[float],
    methods: list[str],
    texts: list[str],
) -> Outcome:
    """Return an outcome whose value is the figure as PNG and as PDF.

    `summary` and `rows` come as columns. `texts` are further words for which fonts must be found.
    """
    import pandas as pd

    frames = {
        name: pd.DataFrame(given[name]).infer_objects()
        for name in ("summary", "rows")
        if name in given
    }
    width = size[0] if size else _WIDTH
    height = size[1] if len(size) > 1 else _ASPECT * width
    try:
        if caller.is_foreign(call):
            for frame in frames.values():  # as a factor, or ggplot would sort them by name
                frame["method"] = pd.Categorical(frame["method"], methods)
            # ".size" is for the R code that saves the figure. The user's function never sees it.
            call = replace(call, arguments=call.arguments | {".size": (width, height)})
            caller.start([call])
            files = plain(caller(call, 0, given | frames))
            return Outcome(value=(bytes(files["png"]), bytes(files["pdf"])))

        def in_style(function: Callable[..., Any], /, **arguments: Any) -> tuple[bytes, bytes]:
            make = partial(function, **arguments)
            return _drawn(make, (width, height), bool(size), [*methods, *texts])

        return Outcome(value=caller(call, 0, given | frames, through=in_style))
    except BadReturn as problem:
        return Outcome(stop=Stop(f"{call.name} {problem}"))
    except BaseException as error:
        report = str(error) if caller.is_foreign(call) else exceptions.error_report(error)
        return Outcome(stop=Stop(f"{call.name} failed:\n{report}"))


def _drawn(
    make: Callable[[], Any], size: tuple[float, float], is_fixed: bool, texts: list[str]
) -> tuple[bytes, bytes]:
    import matplotlib
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    from simstudy.report.drawing import render
    from simstudy.report.figure_style import styled

    matplotlib.use("agg")  # so that `plt.show()` opens no window
    with styled(texts):
        matplotlib.rcParams["figure.figsize"] = size
        matplotlib.rcParams["figure.constrained_layout.use"] = True
        matplotlib.rcParams["axes.prop_cycle"] = f"cycler(color={list(COLOURS)})"
        matplotlib.rcParams["axes.grid"] = True
        matplotlib.rcParams["axes.grid.axis"] = "y"
        matplotlib.rcParams["text.parse_math"] = True  # their own code may well write $\beta$
        figure = make()
        if not isinstance(figure, Figure):
            cure = "return the figure, as in `return ax.figure`"
            raise BadReturn(f"returned {type(figure).__name__}, not a matplotlib Figure: {cure}")
        if is_fixed:
            figure.set_size_inches(size)
        FigureCanvasAgg(figure)
        return render(figure)
