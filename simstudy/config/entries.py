"""This module defines the keys that all entries of `report:` share.

Each kind of entry adds its own, in `analysis/kinds`.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from simstudy.config.arithmetic import arithmetic_in
from simstudy.config.claim_keys import Claim
from simstudy.config.document import Problem
from simstudy.config.keys import MeasureName, Model, Names, Number, Whole, as_list, one_or_more
from simstudy.config.plot import OF_ESTIMATES, OF_REPLICATES, GivenPlot, Plot
from simstudy.config.printed import Printed, PrintedNumber
from simstudy.core.design import ESTIMAND, Design, fits, level_text
from simstudy.stats.measures import MEASURES, RATIO

_LONE_ITEM = BeforeValidator(
    lambda given: given[0] if isinstance(given, list) and len(given) == 1 else given
)
Outputs = Annotated[str | Annotated[list[str], Field(min_length=1)], _LONE_ITEM]
_Digits = Annotated[Whole, Field(ge=0, le=15)]
_Hidden = Literal["mcse", "expected"]


class ExpectedValue(Model):
    """A published or exact value. Any further key is a measure, with what it should be."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, PrintedNumber]

    at: dict[str, Any] = {}
    """The levels at which the value applies, such as {n: 50}. By default it applies at all."""
    method: str | None = None
    """The method to which the value applies. By default it applies to all."""

    @property
    def measures(self) -> dict[str, Printed]:
        return self.__pydantic_extra__


class Expected(Model):
    """`expected` gives the published or exact values with which estimates are compared."""

    source: str = ""
    """Where the values come from, such as a paper's table."""
    replicates: Annotated[Whole, Field(ge=1)] | None = None
    """The number of replicates behind published values. Leave it out for exact ones."""
    values: list[ExpectedValue] = []
    """The values, as they were printed, such as {at: {n: 50}, method: ML, bias: 0.020}."""
    file: str | None = None
    """A file with a table of values. Any in `values` override them."""
    partial: bool = False
    """Whether to skip the file's levels, methods and measures that the entry lacks."""
    skipped: SkipJsonSchema[list[str]] = []  # what `partial` left out, which simstudy fills in


class OwnMeasure(Model):
    """This names a measure that the user's own function computes from a cell's rows."""

    name: str
    """The name of your measure in the report."""
    use: str
    """The function that computes it from one cell's rows, such as `model.py:mad`."""


class Entry(Model):
    """An entry says what one section of the report estimates, and how that is shown."""

    kind: str
    """What the entry estimates, which decides the further keys that it takes."""
    name: str = ""
    """The heading of the entry's section, which also names its files."""
    caption: str = ""
    """The table's caption, in place of the entry's name."""
    expected: Expected | None = None
    """Published or exact values to compare the estimates with."""
    converged: str | None = None
    """An output. Rows in which it is false are left out, and counted."""
    drop_warned: bool = False
    """Whether to leave out the rows that raised a warning."""
    common: bool = False
    """Whether to use only the replicates that every method in the entry has."""
    measures: Annotated[list[MeasureName | OwnMeasure], one_or_more(MeasureName)] = []
    """The measures to report, in order. One of your own is written as {name: ..., use: ...}."""
    where: dict[str, Any] = {}
    """The levels of factors, `method` or `estimand` to keep, such as {n: [50, 200]}."""
    average_over: Names = []
    """The factors to average the estimates over."""
    rows: Names | None = None
    """What the table's rows show: factors, `method`, `estimand`, `output` or `measure`."""
    columns: Names | None = None
    """What the table's columns show: factors, `method`, `estimand`, `output` or `measure`."""
    percent: Names = []
    """The measures, or some of several outputs, to show in per cent."""
    scale: dict[str, Annotated[Number, Field(gt=0)]] = {}
    """A power of ten to multiply a measure or an output by, such as {mse: 1000}."""
    digits: _Digits | dict[str, _Digits] | None = None
    """The decimals to show, as a number or as {bias: 3, cover: 1}. By default the MCSE decides."""
    hide: Annotated[list[_Hidden], one_or_more(_Hidden)] = []
    """What to leave out of the table: `mcse`, `expected` or both."""
    latex: Literal["table", "tabular"] = "table"
    """Whether the LaTeX file holds a whole table with its caption, or only the tabular."""
    plot: GivenPlot = Plot()
    """The entry's figure: a type, a function that draws it, its keys, or `false` for none."""
    best: Annotated[list[MeasureName], one_or_more(MeasureName)] = []
    """The measures for which every method that no other beats is set in bold."""
    best_among: Names = []
    """The methods that compete for `best`, so as to leave out an oracle."""
    better: Literal["lower", "higher"] | None = None
    """Which values are best, for a mean, a quantile or a measure of your own."""
    relative_to: dict[str, Any] = {}
    """The method or the levels to take ratios to, such as {method: Exact}."""
    claims: list[Claim] = []
    """Statements about the estimates, each of which is tested against the Monte Carlo error."""

    output_keys: ClassVar[tuple[str, ...]] = ("of",)  # the first names the entry's subject
    factor_keys: ClassVar[tuple[str, ...]] = ()  # those output keys that may be a constant instead

    @property
    def read_keys(self) -> tuple[str, ...]:
        """The keys whose values may name an output to read."""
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
        groups = [
            self.rows,
            self.columns,
            self.where,
            self.average_over,
            self.plot.panels,
            self.plot.factors,
            self.relative_to,
            *(claim.at for claim in self.claims),
        ]
        return {name for group in groups for name in group or ()}

    @property
    def plot_types(self) -> list[str]:
        """The types of plot that the entry has data for, as far as is known before it has rows."""
        if self.average_over or self.spans:  # single replicates have no average
            return [*OF_ESTIMATES]
        lacking = {"zip"} if self.plot.outputs else {"zip", "scatter"}
        return [name for name in (*OF_ESTIMATES, *OF_REPLICATES) if name not in lacking]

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
        """Attach the study's `solve` to an entry that needs it. Others are unchanged."""
        return self

    def scale_of(self, name: str) -> float:
        """What a measure, or one of several outputs, is multiplied by where it is shown."""
        return 100 if name in self.percent else self.scale.get(name, 1)

    def column(self, key: str) -> str:
        """The name of the view's column for a key, whether that names an output or is a value."""
        return self.outputs.get(key, f"\0{key}")

    def estimands_named(self) -> Iterator[tuple[str, str]]:
        """Yield (key, estimand) for each estimand that the entry names.

        Only the rows show whether they exist.
        """
        for key in self.factor_keys:
            if isinstance(given := getattr(self, key), dict):
                yield from ((key, name) for name in given)
        choices = [("where", self.where), ("relative_to", self.relative_to)]
        choices += [("claims", claim.at) for claim in self.claims]
        for key, choice in choices:
            for name in as_list(choice.get(ESTIMAND, [])):
                yield key, level_text(name)
        for value in self.expected.values if self.expected else ():
            if ESTIMAND in value.at:
                yield "expected", level_text(value.at[ESTIMAND])

    @property
    def offered(self) -> tuple[str, ...]:
        """The measures that this entry's keys allow."""
        raise NotImplementedError

    @property
    def computed(self) -> tuple[str, ...]:
        """The measures to compute from the rows: those asked for, or else the usual ones.

        A ratio that is asked for is replaced by the measure that it is a ratio of.
        """
        users = [measure.name for measure in self.own_measures]
        names = [
            name if name in users or not self.relative_to else name.removesuffix(RATIO)
            for name in self.asked
        ]
        usual = (name for name in self.offered if not MEASURES[name].on_request)
        return tuple(dict.fromkeys(names or usual))

    @property
    def asked(self) -> list[str]:
        """The names that the key `measures` lists."""
        return [given if isinstance(given, str) else given.name for given in self.measures]

    @property
    def ratios(self) -> list[str]:
        """The names of the ratios that `relative_to` can give."""
        sizes = (
            name
            for name in self.computed
            if name not in self.built_in or (name in MEASURES and MEASURES[name].is_size)
        )
        return [name + RATIO for name in sizes] if self.relative_to else []

    @property
    def reported(self) -> tuple[str, ...]:
        """The measures that the report shows, with all their ratios unless some are listed."""
        if self.relative_to and set(self.asked) & set(self.ratios):
            return tuple(self.asked)
        return (*(self.asked or self.computed), *self.ratios)

    @property
    def built_in(self) -> list[str]:
        """The computed measures that are not the user's own."""
        users = [measure.name for measure in self.own_measures]
        return [name for name in self.computed if name not in users]

    def aim_of(self, measure: str) -> str | float | None:
        """Say which values of a measure are best: "lower", "higher", or those nearest a number."""
        measure = measure.removesuffix(RATIO) if measure in self.ratios else measure
        aim = MEASURES[measure].aim if measure in self.built_in else None
        if aim == "nominal":
            nominal = MEASURES[measure].nominal
            return float(getattr(self, nominal) if isinstance(nominal, str) else nominal or 0)
        return aim or self.better or ("lower" if measure == "rms" else None)

    def spanned_by(self, measure: str) -> set[str]:
        """The factors of which a measure's values have no level, since each spans them all."""
        return set()

    @property
    def own_measures(self) -> list[OwnMeasure]:
        return [measure for measure in self.measures if isinstance(measure, OwnMeasure)]

    @property
    def compared_with(self) -> str | None:
        """The baseline with which each method is paired, if there is one."""
        return None

    def keeps(self, levels: Mapping[str, object]) -> bool:
        """Whether `where` keeps these levels, among which a method may be."""
        return fits(levels, self.where, as_far_as_known=True)

    @property
    def expected_label(self) -> str:
        return "Published" if self.expected and self.expected.replicates else "Expected"

    def problems(self, design: Design) -> Iterable[Problem]:
        """Check this kind's own keys against the design. Places are relative to the entry."""
        return ()

    def expected_problems(self, value: ExpectedValue) -> Iterable[Problem]:
        """Make any further checks that this kind of entry needs on an expected value."""
        return ()
