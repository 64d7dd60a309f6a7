"""Define the kinds of step, and the role by which each of a study's steps is known."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Discriminator, Field, StrictStr, Tag

from simstudy.config.document import Place
from simstudy.config.keys import Levels, Model, Number, Whole, short_form

_KEYS = {"method": "methods", "stage": "stages"}


class Role(NamedTuple):
    """A role identifies one of a study's functions, such as the data function or a method.

    `family` is its name in the config. `label` is that of a stage's alternative, or of a method
    once any grid is expanded.
    """

    kind: str
    label: str = ""
    family: str = ""
    at: Place = ()

    @property
    def place(self) -> Place:
        if self.at:
            return self.at
        within = (self.family, self.label) if self.kind == "stage" else (self.family,)
        return _KEYS.get(self.kind, self.kind), *filter(None, within)

    @property
    def name(self) -> str:
        """The parameter by which later steps take its value."""
        return "result" if self.kind == "method" else self.family or self.kind

    @property
    def blame(self) -> str:
        """The words that start the message of a row that fails in this step."""
        if self.kind == "stage":
            return f"in {self}: "
        return "in score: " if self.kind == "score" else ""

    def __str__(self) -> str:
        if self.kind in ("setup", "stage") and self.family:
            return f'the {self.kind} "{self.family}"' + (self.label and f" ({self.label})")
        return f'the {self.kind} "{self.label}"' if self.label else f"the {self.kind} function"


SETUP, DATA, SCORE, DERIVE = map(Role, ("setup", "data", "score", "derive"))
Seconds = Annotated[Number, Field(gt=0)]


class Step(Model):
    """A step names one of the user's functions, with its fixed arguments and input files."""

    use: str
    """The function, as `file.py:function`, `file.R:function` or `package.module:function`."""
    arguments: dict[str, Any] = Field({}, alias="with")
    """Further arguments of the function, by name."""
    inputs: list[str] = []
    """Files or folders to watch for changes, for this step alone."""
    timeout: Seconds | None = None
    """The seconds that one call may take, in place of the study's `timeout`."""


class Storable(Step):
    """This step's values are kept in the cache, if `store` is true."""

    store: bool = False
    """Whether to keep the step's values for later runs."""


class Data(Storable):
    """This step draws the data sets."""

    batch: Annotated[Whole, Field(ge=1, le=1_000_000)] | None = None
    """The number of replicates to draw in one call. The function gets it as `replicates`."""


class Stage(Storable):
    """This step turns the data, or other stages' values, into a value that later steps share."""

    batch: bool | Literal["coupled"] = False
    """Whether a call takes a block of replicates. With `coupled` they may depend on each other."""


class Method(Stage):
    """This step analyses a data set. `when` limits its conditions, and `grid` makes variants."""

    when: dict[str, Any] = {}
    """The levels at which the method runs, such as {n: [50]}. By default it runs at all."""
    grid: dict[str, Levels] = {}
    """Arguments with several values, such as {lam: [0.5, 2]}. Each combination is a method."""


def part_name(step: str) -> str:
    """Shorten a role's name for a table of times, as in "data" or "method Welch"."""
    return step.removeprefix("the ").removesuffix(" function").replace('"', "")


def is_one_step(given: object) -> bool:
    """Tell a step from a set of named ones. Anything but a mapping is a step, or a mistake."""
    return not isinstance(given, dict) or "use" in given


SHORTHAND = short_form(StrictStr, lambda step: {"use": step} if isinstance(step, str) else step)
_ONE_OR_SEVERAL = Discriminator(lambda given: "<one>" if is_one_step(given) else "<several>")
_ONE, _SEVERAL, _SOME = Tag("<one>"), Tag("<several>"), Field(min_length=1)
Setups = Annotated[
    Annotated[Storable, SHORTHAND, _ONE]
    | Annotated[dict[str, Annotated[Storable, SHORTHAND]], _SOME, _SEVERAL],
    _ONE_OR_SEVERAL,
]
Stages = Annotated[
    Annotated[Stage, SHORTHAND, _ONE]
    | Annotated[dict[str, Annotated[Stage, SHORTHAND]], _SOME, _SEVERAL],
    _ONE_OR_SEVERAL,
]
