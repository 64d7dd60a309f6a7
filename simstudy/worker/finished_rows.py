"""Call the user's functions of finished rows: `derive`, and their own measures."""

import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from simstudy.core.errors import BadReturn
from simstudy.core.tasks import Call, Outcome, Stop
from simstudy.languages.foreign import native
from simstudy.stats.joint import bootstrapped
from simstudy.worker import exceptions
from simstudy.worker.caller import Caller
from simstudy.worker.outputs import as_floats


def apply(step: Call, caller: Caller, rows: str | dict[str, Any], replicates: int = 0) -> Outcome:
    """Compute derived columns, or a user's measure with its bootstrap, from finished rows.

    `rows` is the file of all rows, or one cell's columns. The bootstrap draws up to `replicates`.
    """
    import pandas as pd  # most studies do without it

    def call(frame: Any) -> Any:
        return native(caller(step, 0, {step.supplied[0]: frame}))

    try:
        if isinstance(rows, str):
            frame = pd.read_parquet(rows)
            columns = _new_columns(returned := call(frame.copy()), frame)
            _refuse_lost_labels(returned, frame, call)
            return Outcome(value=columns)
        return Outcome(value=_measure(call, pd.DataFrame(rows), replicates))
    except BadReturn as problem:
        return Outcome(stop=Stop(f"{step.name} {problem}"))
    except BaseException as error:
        return Outcome(stop=Stop(f"{step.name} failed:\n{exceptions.error_report(error)}"))


def _new_columns(returned: Any, frame: Any) -> dict[str, Any]:
    """Check what `derive` returned, and give its new columns with NaN in the failed rows.

    A Series is matched by its index, so it may be sorted or lack rows.
    """
    if not (isinstance(returned, Mapping) or hasattr(returned, "columns")):
        raise BadReturn(
            f"returned {type(returned).__name__}, not a mapping or DataFrame of new columns"
        )
    columns = {}
    for name, column in returned.items():
        if hasattr(column, "reindex"):
            if not (column.index.is_unique and column.index.isin(frame.index).all()):
                raise BadReturn(f'returned "{name}" with another index than that of the rows')
            column = column.reindex(frame.index)
        if name in frame:  # as after `assign`
            if not frame[name].equals(column):
                raise BadReturn(f'changed the column "{name}". Give the new one another name')
            continue
        if np.shape(column) != (len(frame),):
            raise BadReturn(
                f'returned "{name}" without one number for each of the {len(frame):,} rows'
            )
        columns[str(name)] = np.where(frame["status"] == "ok", as_floats(name, column), np.nan)
    return columns


def _refuse_lost_labels(returned: Any, frame: Any, call: Callable[[Any], Any]) -> None:
    """Refuse a derived Series whose index no longer says which rows it belongs to.

    After a merge, a Series is numbered from 0 again, and would land on the wrong rows. So call the
    function again with the rows' index shifted, and check that the result's index shifts too.
    """
    partial = [name for name, column in returned.items() if len(column) < len(frame)]
    if not partial:
        return
    try:
        again = call(frame.set_axis(frame.index + len(frame)))
    except LookupError:  # it looks rows up by their labels, and so has not lost them
        return
    for name in partial:
        if not again[name].index.equals(returned[name].index + len(frame)):
            raise BadReturn(
                f'returned "{name}" for {len(returned[name]):,} of the {len(frame):,} rows, with '
                "an index that no longer says which, as after `merge`. Keep the index, as in "
                'rows.reset_index().merge(...).set_index("index")'
            )


def _measure(call: Callable[[Any], Any], frame: Any, replicates: int) -> Any:
    def on(positions: Any) -> float:
        value = call(frame.take(positions).reset_index(drop=True))
        if not isinstance(value, numbers.Real | np.bool_ | None):
            raise BadReturn(f"returned {type(value).__name__}, not one number")
        return math.nan if value is None else float(value)

    return bootstrapped(on, frame["replicate"].to_numpy(), replicates)
