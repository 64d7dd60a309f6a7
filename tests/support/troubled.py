"""Methods that raise, exit, crash or hang on some replicates."""

import numpy as np

TROUBLE = """
import faulthandler, sys, warnings

def first(data):
    return {"x": data[0]}

def sorts(data):
    data.sort()
    return {"x": data[0]}

def trouble(data, how):
    if data[0] > 1:
        if how == "raise":
            raise ValueError(f"too big: {data[0]}")
        if how == "exit":
            sys.exit(3)
        if how == "segfault":
            faulthandler._sigsegv()
        if how == "hang":
            sum(range(10**15))  # in compiled code, which holds the lock of the interpreter
        if how == "warn":
            warnings.warn("careful")
        else:
            return {"x": np.inf if how == "infinite" else object()}
    return {"x": data[0]}
"""
STATUSES = {
    "raise": "error",
    "exit": "error",
    "type": "error",
    "segfault": "crash",
    "hang": "timeout",
}


def methods(*hows):
    troubled = {how: {"use": "study.py:trouble", "with": {"how": how}} for how in hows}
    return {"Sorts": "study.py:sorts", **troubled, "Good": "study.py:first"}


def assert_exactly_the_troubled_rows_failed(rows):
    good = rows.query("method == 'Good'").reset_index(drop=True)
    assert set(good.status) == {"ok"}
    assert 0 < (good.x > 1).sum() < len(good)
    for how, status in STATUSES.items():
        own = rows[rows.method == how].reset_index(drop=True)
        assert own.status.tolist() == np.where(good.x > 1, status, "ok").tolist()
        assert own.x.equals(good.x.where(good.x <= 1))
