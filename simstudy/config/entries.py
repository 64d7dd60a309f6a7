"""What every entry of `report:` has. Each kind adds its own keys, in `report/kinds`."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, Strict, WrapValidator

from simstudy.config.arithmetic import arithmetic_in
from simstudy.config.document import Problem
from simstudy.config.printed import Printed, PrintedNumber
from simstudy.design import ESTIMAND, Design, level_text
from simstudy.errors import suggest
from simstudy.stats.measures import MEASURES

_NUMERAL = re.compile(r"[-+]?(\d{1,300}\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)


def _unquoted(value: object) -> object:
    """A number in quotes is that number, wherever a key takes one."""
    if isinstance(value, str) and _NUMERAL.fullmatch(text := value.strip()):
        return int(text) if text.lstrip("+-").isdigit() and len(text) < 300 else float(text)
    return value


def _whole(value: object) -> object:
    value = _unquoted(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _number(value: object, check: Callable[[object], float]) -> object:
    """A quoted whole number stays whole, for the keys that tell 10 from 10.0."""
    checked = check(number := _unquoted(value))
    return number if isinstance(value, str) else checked


Whole = Annotated[int, Strict(), BeforeValidator(_whole)]
Number = Annotated[float, Strict(), Field(allow_inf_nan=False), WrapValidator(_number)]
_ONE_OR_MORE = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
Names = Annotated[list[str], _ONE_OR_MORE]
_LONE_ITEM = BeforeValidator(
    lambda given: given[0] if isinstance(given, list) and len(given) == 1 else given
)
Outputs = Annotated[str | Annotated[list[str], Field(min_length=1)], _LONE_ITEM]
_Digits = Annotated[Whole, Field(ge=0, le=15)]


class Model(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True
    )


class ExpectedValue(Model):
    """A published or exact value. Any further key is a measure, with what it should be."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, PrintedNumber]

    at: dict[str, Any] = {}
    method: str | None = None

    @property
    def measures(self) -> dict[str, Printed]:
        return self.__pydantic_extra__


class Expected(Model):
    source: str = ""
    replicates: Annotated[Whole, Field(ge=1)] | None = None
    values: list[ExpectedValue] = []
    file: str | None = None  # whose rows are put before `values` when the config is read
    partial: bool = False  # the file may have levels and methods that the entry lacks
    skipped: list[str] = []  # those, once the file is read


class OwnMeasure(Model):
    name: str
    use: str


_OF_ESTIMATES = ("curves", "lollipop", "nested", "heat")
_OF_REPLICATES = ("box", "violin", "histogram", "qq", "scatter", "zip", "draws")
_Numbers = Annotated[
    list[Number],
    BeforeValidator(
        lambda given: [] if given is None else given if isinstance(given, list) else [given]
    ),
]


class Plot(Model):
    """What an entry says of its leading figure."""

    type: str | None = None
    x: str | None = None
    y: str | None = None
    panels: Names | None = None
    log: bool | None = None
    limits: _Numbers = []
    reference: _Numbers = []
    size: _Numbers = []  # the width in inches, and perhaps the height
    title: str = ""
    x_label: str | None = None
    y_label: str | None = None

    @property
    def factors(self) -> list[str]:
        """Those on its axes. A scatter plot has outputs there instead."""
        return [] if self.type == "scatter" else [name for name in (self.x, self.y) if name]

    @property
    def outputs(self) -> list[str]:
        return [name for name in (self.x, self.y) if name and self.type == "scatter"]

    def problems(self) -> Iterator[Problem]:
        takers = {
            "x": (None, "curves", "lollipop", "heat", "box", "violin", "scatter"),
            "y": ("heat", "scatter"),
        }
        for key, types in takers.items():
            if getattr(self, key) and self.type not in types:
                yield Problem(
                    (key,),
                    f'"{key}" is for a plot of these types: {", ".join(filter(None, types))}',
                )
        if self.log and self.type == "zip":
            yield Problem(("log",), "a zip plot is centred on 0, so it has no log scale")
        if self.x and self.x == self.y:
            yield Problem(("y",), '"x" and "y" are the same')
        if self.limits and not (len(self.limits) == 2 and self.limits[0] < self.limits[1]):
            yield Problem(("limits",), '"limits" takes two numbers, the lower one first')
        elif self.log and min([*self.limits, *self.reference, 1]) <= 0:
            yield Problem(("log",), 'on a log scale, "limits" and "reference" must be above 0')
        if len(self.size) > 2 or not all(1.5 <= inches <= 30 for inches in self.size):
            yield Problem(
                ("size",), '"size" is a width, or a width and a height, of 1.5 to 30 inches'
            )


class Entry(Model):
    """The keys of an entry, and the checks on them."""

    kind: str
    name: str = ""
    caption: str = ""
    expected: Expected | None = None
    converged: str | None = None
    drop_warned: bool = False
    common: bool = False
    measures: Annotated[list[str | OwnMeasure], _ONE_OR_MORE] = []
    where: dict[str, Any] = {}
    average_over: Names = []
    rows: Names | None = None
    columns: Names | None = None
    percent: Names = []
    scale: dict[str, Annotated[Number, Field(gt=0)]] = {}
    digits: _Digits | dict[str, _Digits] | None = None
    hide: Annotated[list[Literal["mcse", "expected"]], _ONE_OR_MORE] = []
    plot: Plot = Plot()

    output_keys: ClassVar[tuple[str, ...]] = ("of",)  # the first names the entry's subject
    factor_keys: ClassVar[tuple[str, ...]] = ()  # those output keys that may be a constant instead

    @property
    def read_keys(self) -> tuple[str, ...]:
        return (*self.output_keys, "converged")

    @property
    def outputs(self) -> dict[str, str]:
        """The text of each key that names something to read. Several outputs are joined."""
        named = {key: getattr(self, key) for key in self.read_keys}
        named[self.subject_key] = self.output
        return {key: value for key, value in named.items() if isinstance(value, str)}

    @property
    def subject_key(self) -> str:
        return self.output_keys[0]

    @property
    def subjects(self) -> list[str]:
        """The outputs that the entry measures. If there are several, `output` acts as a factor."""
        given = getattr(self, self.subject_key)
        return [given] if isinstance(given, str) else given

    @property
    def output(self) -> str:
        """The name under which the entry's view of the rows has the subject."""
        return ", ".join(self.subjects)

    @property
    def names_read(self) -> list[str]:
        """Every output, factor and set-up value that the entry may read."""
        names = [*self.subjects, *self.plot.outputs]
        for key, text in self.outputs.items():
            arithmetic = arithmetic_in(text) if key in self.factor_keys else None
            names += [text, *(arithmetic.names if arithmetic else ())]
        return names

    @property
    def factors_shown(self) -> set[str]:
        """The factors by which the entry lays out, chooses or averages its estimates."""
        names = [
            self.rows,
            self.columns,
            self.where,
            self.average_over,
            self.plot.panels,
            self.plot.factors,
        ]
        return {name for own in names for name in own or ()}

    @property
    def plot_types(self) -> list[str]:
        """Those that the entry has the data for, as far as is known before there are rows."""
        if self.average_over or self.spans:  # single replicates have no average
            return [*_OF_ESTIMATES]
        lacking = {"zip", *["scatter"] * (not self.plot.outputs)}
        return [name for name in (*_OF_ESTIMATES, *_OF_REPLICATES) if name not in lacking]

    @property
    def conditions_needed(self) -> dict[str, Any]:
        """Levels whose rows the estimates need, even if `where` leaves them out."""
        return {}

    @property
    def is_timed(self) -> bool:
        return "seconds" in self.subjects

    @property
    def spans(self) -> tuple[str, ...]:
        """The factors that none of the entry's estimates has a level of."""
        return ()

    def with_search(self, solve: Any) -> Self:
        """The entry, knowing the study's `solve` if it needs that."""
        return self

    def scale_of(self, name: str) -> float:
        """What a measure, or one of several outputs, is multiplied by where it is shown."""
        return 100 if name in self.percent else self.scale.get(name, 1)

    def column(self, key: str) -> str:
        """Where the entry's view of the rows has what a key gives, whether named or written out."""
        return self.outputs.get(key, f"\0{key}")

    def estimands_named(self) -> Iterator[tuple[str, str]]:
        """With the key that names each. Only the rows show whether they exist."""
        for key in self.factor_keys:
            if isinstance(given := getattr(self, key), dict):
                yield from ((key, name) for name in given)
        given = self.where.get(ESTIMAND, [])
        yield from (
            ("where", level_text(name)) for name in (given if isinstance(given, list) else [given])
        )
        for value in self.expected.values if self.expected else ():
            if ESTIMAND in value.at:
                yield "expected", level_text(value.at[ESTIMAND])

    @property
    def offered(self) -> tuple[str, ...]:
        """The measures that this entry's keys allow."""
        raise NotImplementedError

    @property
    def reported(self) -> tuple[str, ...]:
        """The measures that it asks for, or else the usual ones."""
        asked = tuple(one if isinstance(one, str) else one.name for one in self.measures)
        return asked or tuple(name for name in self.offered if not MEASURES[name].on_request)

    @property
    def built_in(self) -> list[str]:
        own = [one.name for one in self.own_measures]
        return [name for name in self.reported if name not in own]

    @property
    def own_measures(self) -> list[OwnMeasure]:
        return [one for one in self.measures if isinstance(one, OwnMeasure)]

    @property
    def compared_with(self) -> str | None:
        """The method that each is paired with."""
        return None

    def methods_chosen(self, methods: list[str]) -> list[str]:
        """By `where`, in which the label of a grid stands for all its methods."""
        if "method" not in self.where:
            return methods
        given = self.where["method"]
        names = list(map(level_text, given if isinstance(given, list) else [given]))
        return [label for label in methods if any(is_of_family(label, name) for name in names)]

    @property
    def expected_label(self) -> str:
        return "Published" if self.expected and self.expected.replicates else "Expected"

    def problems(self, design: Design) -> Iterable[Problem]:
        """What is wrong with the keys, given the study. Places start at the entry."""
        return ()

    def expected_problems(self, value: ExpectedValue) -> Iterable[Problem]:
        return ()


def is_of_family(label: str, name: str) -> bool:
    return label == name or (label.startswith(f"{name} (") and "=" in label)


def unknown(noun: str, name: str, valid: Collection[str], *place: str | int) -> Iterator[Problem]:
    if name not in valid:
        yield Problem(place, f'there is no {noun} "{name}".{suggest(name, valid)}')
