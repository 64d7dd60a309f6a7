"""This module defines the keys of an entry's `plot`."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field, StrictBool, StrictStr, WithJsonSchema

from simstudy.config.document import Problem
from simstudy.config.keys import Model, Names, Number, as_list, short_form, too_large
from simstudy.config.steps import Seconds, Step

OF_ESTIMATES = ("curves", "lollipop", "nested", "heat")
OF_REPLICATES = ("box", "violin", "histogram", "qq", "scatter", "zip", "draws")
# Only the rows show whether these can be drawn, so a check of the config does not offer them.
WITH_NEEDS = ("nested", "heat", "qq", "draws")
NO_FIGURE = "none"  # the type that `plot: false` stands for
_OF_A_FUNCTION = {"use", "arguments", "timeout", "size"}
_USUAL_TIMEOUT = 60.0  # seconds
_INCHES = 1.5, 30  # the least and the most that a figure may measure
_Numbers = Annotated[
    list[Number], short_form(Number | None, lambda given: [] if given is None else as_list(given))
]
# Any text is read, since only the entry can say which types suit it.
_Type = Annotated[str, WithJsonSchema({"enum": [*OF_ESTIMATES, *OF_REPLICATES, NO_FIGURE]})]
_Function = Annotated[StrictStr, Field(pattern=":")]


class Plot(Model):
    """`plot` chooses the type, axes and labels of an entry's figure, or a function to draw it."""

    use: str | None = None
    """A function of your own that draws the figure, such as `figures.py:draw`."""
    arguments: dict[str, Any] = Field({}, alias="with")
    """Further arguments of your function, by name."""
    timeout: Seconds | None = None
    """The seconds that your function may take. By default it has 60."""
    type: _Type | None = None
    """The type of figure. By default the design decides."""
    x: str | None = None
    """The factor, `estimand` or `method` on the x axis. For `scatter` it is an output."""
    y: str | None = None
    """The factor on the y axis of `heat`, or the output on that of `scatter`."""
    color: str | None = None
    """The factor or stage whose levels get the colours, in place of the methods."""
    panels: Names | None = None
    """The factors to make panels of. The first runs across."""
    log: bool | None = None
    """Whether the axis that has the values is logarithmic."""
    x_log: bool | None = None
    """Whether the x axis of `curves` or `draws` is logarithmic."""
    free_y: bool | None = None
    """Whether each panel has its own y axis."""
    limits: _Numbers = []
    """The two ends of the axis that has the values. Give a share as a fraction."""
    reference: _Numbers = []
    """One or more values at which to draw a line."""
    size: _Numbers = []
    """The width, or the width and the height, in inches."""
    title: str = ""
    """The figure's title. By default it has none."""
    x_label: str | None = None
    """The label of the x axis."""
    y_label: str | None = None
    """The label of the y axis."""

    @property
    def is_given(self) -> bool:
        """Whether the entry asks for a figure, and so gets no other."""
        return bool(self.model_dump(exclude_defaults=True))

    @property
    def step(self) -> Step | None:
        """The user's function that draws the figure, if there is one."""
        keys = {"use": self.use, "with": self.arguments, "timeout": self.timeout or _USUAL_TIMEOUT}
        return Step.model_validate(keys) if self.use else None

    @property
    def factors(self) -> list[str]:
        """The factors on the plot's axes and in its colours. A scatter plot has outputs instead."""
        names = () if self.type == "scatter" else (self.x, self.y, self.color)
        return [name for name in names if name]

    @property
    def outputs(self) -> list[str]:
        return [name for name in (self.x, self.y) if name and self.type == "scatter"]

    def problems(self) -> Iterator[Problem]:
        """Check the keys against the type of plot and each other, and then their numbers."""
        yield from self._key_problems()
        yield from self._number_problems()

    def _key_problems(self) -> Iterator[Problem]:
        for key in self.model_dump(exclude_defaults=True):
            name = Plot.model_fields[key].alias or key
            if self.use and key not in _OF_A_FUNCTION:
                yield Problem((name,), f'with "use" your function draws, so "{name}" has no effect')
            elif not self.use and key in _OF_A_FUNCTION - {"size"}:
                yield Problem((name,), f'"{name}" is for a function of your own, named by "use"')
        if self.x_log is not None and self.type not in (None, "curves", "draws"):
            yield Problem(("x_log",), '"x_log" is for a plot of these types: curves, draws')
        types_by_key = {  # None is the type that the design chooses
            "x": (None, "curves", "lollipop", "heat", "box", "violin", "scatter"),
            "y": ("heat", "scatter"),
            "color": (None, "curves", "lollipop", "nested", "box", "violin", "qq"),
        }
        for key, types in types_by_key.items():
            if getattr(self, key) and self.type not in types:
                yield Problem(
                    (key,),
                    f'"{key}" is for a plot of these types: {", ".join(filter(None, types))}',
                )
        if self.log and self.type == "zip":
            yield Problem(("log",), "a zip plot is centred on 0, so it has no log scale")
        if self.x and self.x == self.y:
            yield Problem(("y",), '"x" and "y" are the same')
        if self.color and self.color in (self.x, *(self.panels or [])):
            key = "x" if self.color == self.x else "panels"
            yield Problem(("color",), f'"{self.color}" is in both "color" and "{key}". Keep one')

    def _number_problems(self) -> Iterator[Problem]:
        if self.limits and not (len(self.limits) == 2 and self.limits[0] < self.limits[1]):
            yield Problem(("limits",), '"limits" takes two numbers, the lower one first')
        elif self.log and min([*self.limits, *self.reference, 1]) <= 0:
            yield Problem(("log",), 'on a log scale, "limits" and "reference" must be above 0')
        yield from too_large(self.limits, "limits")
        yield from too_large(self.reference, "reference")
        least, most = _INCHES
        if len(self.size) > 2 or not all(least <= inches <= most for inches in self.size):
            message = f'"size" is a width, or a width and a height, of {least} to {most} inches'
            yield Problem(("size",), message)


def _spelled_out(given: object) -> object:
    """Read `plot: box` as a type, `plot: file.py:f` as a function, and `plot: false` as none."""
    if isinstance(given, str):
        return {"use" if ":" in given else "type": given}
    if given is False:
        return {"type": NO_FIGURE}
    return {} if given is True or given is None else given


GivenPlot = Annotated[Plot, short_form(_Type | _Function | StrictBool | None, _spelled_out)]
