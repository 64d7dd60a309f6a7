"""The entries of `report:`, one class for each kind."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, Strict

from simstudy.config.printed import Printed, PrintedNumber

Level = bool | int | float | str


def _whole(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


Whole = Annotated[int, Strict(), BeforeValidator(_whole)]
Number = Annotated[float, Strict(), Field(allow_inf_nan=False)]


class Model(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        ser_json_inf_nan="constants",
        defer_build=True,
    )


class ExpectedValue(Model):
    """Any further key is a measure, with the value that it should have."""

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
    values: Annotated[list[ExpectedValue], Field(min_length=1)]


class _Entry(Model):
    name: str = ""
    expected: Expected | None = None
    output_keys: ClassVar[tuple[str, ...]] = ("of",)

    @property
    def outputs(self) -> dict[str, str]:
        """The outputs that this entry reads, by the key that names each."""
        named = {key: getattr(self, key) for key in self.output_keys}
        return {key: value for key, value in named.items() if isinstance(value, str)}


class Mean(_Entry):
    kind: Literal["mean"] = "mean"
    of: str
    average: Literal["mean", "rms"] = "mean"

    @property
    def measures(self) -> tuple[str, ...]:
        return (self.average,)


class Paired(_Entry):
    kind: Literal["paired"] = "paired"
    of: str
    baseline: str
    better: Literal["lower", "higher"]
    test: Literal["exact", "z"] = "exact"
    measures: ClassVar[tuple[str, ...]] = ("win_rate", "ties", "p_value", "difference")


class Boxplot(_Entry):
    kind: Literal["boxplot"] = "boxplot"
    of: str
    measures: ClassVar[tuple[str, ...]] = ("median", "q1", "q3")


class Rate(_Entry):
    kind: Literal["rate"] = "rate"
    of: str
    over: str
    average: Literal["mean", "rms"] = "mean"
    guide: Number | None = None
    exact: str | None = None
    output_keys = ("of", "exact")

    @property
    def measures(self) -> tuple[str, ...]:
        return ("slope", self.average)


class Performance(_Entry):
    kind: Literal["performance"] = "performance"
    estimate: str
    truth: Number | str | None = None
    se: str | None = None
    df: Annotated[Number, Field(gt=0)] | str | None = None
    lower: str | None = None
    upper: str | None = None
    p: str | None = None
    baseline: str | None = None
    level: Annotated[Number, Field(gt=0, lt=1)] = 0.95
    mcse: Literal["robust", "normal"] = "robust"
    output_keys = ("estimate", "truth", "se", "df", "lower", "upper", "p")

    @property
    def of(self) -> str:
        return self.estimate

    @property
    def measures(self) -> tuple[str, ...]:
        """Those that can be computed from what the entry names."""
        truth, se = self.truth is not None, self.se is not None
        limits = se or self.lower is not None
        possible = {
            "bias": truth,
            "rbias": truth and self.truth != 0,
            "empse": True,
            "mse": truth,
            "rmse": truth,
            "relprec": self.baseline is not None,
            "modelse": se,
            "relerror": se,
            "cover": limits and truth,
            "becover": limits,
            "width": limits,
            "power": limits or self.p is not None,
        }
        return tuple(measure for measure, available in possible.items() if available)


Entry = Mean | Paired | Boxplot | Rate | Performance
KINDS: dict[str, type[Entry]] = {
    "mean": Mean,
    "paired": Paired,
    "boxplot": Boxplot,
    "rate": Rate,
    "performance": Performance,
}


def named(entries: list[Entry]) -> list[Entry]:
    """Give each entry that lacks a name one that no other entry has."""
    taken = {entry.name for entry in entries}
    result = []
    for entry in entries:
        stem = name = f"{entry.kind}-{entry.of}"
        number = 1
        while not entry.name and name in taken:
            number += 1
            name = f"{stem}-{number}"
        result.append(entry.model_copy(update={"name": entry.name or name}))
        taken.add(result[-1].name)
    return result
