"""Say what comparing one method's rows showed, for the audit, `keep` and `verify` alike."""

from collections import Counter
from dataclasses import dataclass, field

from simstudy.audit.compare import Compared, Likeness
from simstudy.audit.confirm import Cause
from simstudy.audit.sample import Shuffled
from simstudy.core.messages import FileRead
from simstudy.core.rows import SKETCH
from simstudy.graph.cells import Cell


@dataclass
class Finding:
    """A finding holds the result of checking one method's rows.

    Among the names of outputs, `SKETCH` stands for the data and `STATUS` for how a row ended.
    """

    label: str
    n_rows: int  # stored
    unrepeatable: list[str]
    compared: list[Compared] = field(default_factory=list)
    skipped: list[Cell] = field(default_factory=list)  # for want of time
    timings: list[str] = field(default_factory=list)  # among the unrepeatable
    tested: list[str] = field(default_factory=list)  # for a shift, on enough rows to find one
    causes: dict[str, Cause] = field(default_factory=dict)  # of the outputs that differ
    lead: Compared | None = None  # the task in which those outputs differ
    mended: tuple[Compared, Cause] | None = None  # a task in which a stored failure did not recur
    mixed: list[str] | None = None  # the outputs that depend on the block, if that was checked

    @property
    def sample(self) -> list[Compared]:
        """The tasks whose rows were drawn at random, and not for having failed."""
        return [compared for compared in self.compared if not compared.shuffled.is_a_failure]

    @property
    def cells(self) -> list[Shuffled]:
        return list(dict.fromkeys(compared.shuffled for compared in self.sample))

    @property
    def unseeded(self) -> list[str]:
        return [name for name in self.unrepeatable if name not in self.timings]

    @property
    def counts(self) -> Counter[Likeness]:
        """Count the recomputed rows by how they compare with the stored ones."""
        rows = {
            (compared.shuffled.cell.id, replicate): likeness
            for compared in self.compared
            for replicate, likeness in zip(
                compared.replicates, compared.likeness([*self.unrepeatable, SKETCH]), strict=True
            )
        }
        return Counter(rows.values())

    @property
    def n_same(self) -> int:
        counts = self.counts
        return counts[Likeness.identical] + counts[Likeness.within_rounding]

    @property
    def n_compared(self) -> int:
        counts = self.counts
        return counts.total() - counts[Likeness.not_compared]

    @property
    def holds(self) -> bool:
        """Whether nothing was found to differ, by a comparison that could have found it."""
        return not self.causes and bool(self.n_same or self.tested)

    @property
    def seconds(self) -> float:
        return sum(compared.outcome.seconds for compared in self.compared)

    @property
    def reads(self) -> list[FileRead]:
        return [read for compared in self.compared for read in compared.outcome.reads]
