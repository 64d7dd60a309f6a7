"""Two values have the same digest only if no step could tell them apart."""

import collections
import datetime
import struct
import subprocess

import numpy as np
import pandas as pd
import pytest

from simstudy.languages.r.converting import RValue
from simstudy.worker.digests import TooLarge, digest_of

NAMES = frozenset({"clip", "my.fit"})


def frame(**changes):
    made = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 4.0]})
    for name, value in changes.items():
        setattr(made, name, value)
    return made


def distinct_values():
    square, days = np.arange(4.0).reshape(2, 2), pd.date_range("2020-01-01", periods=3)
    other_nan = struct.unpack("d", struct.pack("Q", 0x7FF8000000000001))[0]
    return [
        *(None, 0, False, 0.0, -0.0, 0j, np.nan, other_nan, 10**5000, "", "0", b"0", range(0)),
        *(np.float64(0), np.float32(0), np.int64(0), np.array(0.0), datetime.date(2020, 1, 1)),
        *([], (), {}, set(), [[], []], [[[]]], ["a", "b"], ["ab"], [1, [2]], [[1], 2]),
        *({"a": 1, "b": 2}, {"b": 2, "a": 1}, {"a": 2, "b": 1}),
        *(square, square.ravel(), square.T, np.asfortranarray(square), square.view("i8")),
        *(square.astype(">f8"), square[::-1], square[:, 0], square[:, 1], square[:, 0].copy()),
        *((square, square), (square, square.copy()), np.zeros((0, 2)), np.zeros((0, 3))),
        *(np.array(["a", "b"], kind) for kind in ("U1", "U2", "S1", "O", "T")),
        *(np.zeros(1, kind) for kind in ("M8[s]", "M8[D]", [("a", "f8")], [("b", "f8")])),
        *(np.array([1, "a"], object), np.array([1.0, "a"], object)),
        *(frame(), frame() + 1, frame()[["b", "a"]], frame(columns=["a", "c"])),
        *(frame(index=[0, 1]), frame(index=[1, 0]), frame(attrs={"k": 1}), frame(truth=1)),
        *(frame().rename_axis("i"), frame().rename_axis(columns="i"), frame()[["a"]]),
        frame()[["a"]].assign(b=[3.0, 4.0]),  # in two blocks
        *(frame().set_index(["a", "b"]), frame().set_index(["b", "a"])),
        *(frame().a, frame().a.rename("b"), frame().a.astype("Float64")),
        *(pd.Series([1, last], dtype="Int64") for last in (1, None)),
        *(pd.Series(["a", last], dtype=kind) for kind in ("string", "O") for last in ("b", None)),
        *(pd.Categorical(["a"], levels) for levels in (["a"], ["a", "b"], ["b", "a"])),
        pd.Categorical(["a"], ordered=True),
        *(pd.cut([1], [0, 2], right=right) for right in (True, False)),
        *(days, pd.DatetimeIndex(list(days)), days.tz_localize("UTC"), days.to_period()),
        *(days[0], days[1], pd.NA, pd.NaT),
    ]


def test_values_that_differ_have_different_digests_which_repeat(tmp_path):
    digests, again = (
        [digest_of(value, NAMES, str(tmp_path)) for value in distinct_values()] for _ in range(2)
    )
    assert digests == again
    assert {len(digest) for digest in digests} == {16}
    assert [at for at, digest in enumerate(digests) if digests.count(digest) > 1] == []


def test_what_is_more_than_data_has_no_digest(tmp_path):
    class Frame(pd.DataFrame):
        pass

    (tmp_path / "pilot.csv").touch()
    line = np.arange(3.0)
    values = [len, Frame(), np.ma.array([1]), collections.OrderedDict(), tmp_path, (line, line[1:])]
    values += [frame(attrs={"link": np.exp}), np.array([len]), np.random.default_rng(1)]
    for text in ("clip", "y ~ tools.clip(x)", "my.fit", "pilot.csv", str(tmp_path / "pilot.csv")):
        values += [text, {text: 1}, np.array([text]), pd.Series([text]), pd.Categorical([text])]
    for value in values:
        assert digest_of([value], NAMES, str(tmp_path)) is None, value
    assert digest_of(["clipped", "other.csv", "\0"], NAMES, str(tmp_path))


def test_the_limit_of_size_is_about_that_of_the_data():
    value = {"x": np.zeros(10**5), "y": pd.DataFrame(np.zeros((10**5, 2)))}
    assert digest_of(value, NAMES, "", most_bytes=1.01 * 24 * 10**5)
    with pytest.raises(TooLarge):
        digest_of(value, NAMES, "", most_bytes=0.99 * 24 * 10**5)


@pytest.mark.r
def test_r_data_have_digests_and_r_code_has_none(tmp_path):
    data = ["1", "1L", "c(a = 1)", "matrix(1)", "list(1)", "NA_real_", "NaN", "0", "-0", "NULL"]
    data += ["factor('a', c('a', 'b'))", "factor('a', c('b', 'a'))", "data.frame(x = 1:2)"]
    code = ["y ~ x", "sum", "function() 1", "globalenv()", "list(new.env())", "quote(a)"]
    code += ["structure(1, link = list(function() 1))", "factor('my.fit')", "c(clip = 1)"]
    script = f"""v <- list({", ".join(data + code)})
    for (i in seq_along(v)) writeBin(serialize(v[[i]], NULL, xdr = FALSE, version = 2), paste(i))"""
    subprocess.run(["Rscript", "-e", script], cwd=tmp_path, check=True)
    values = [RValue((tmp_path / str(i + 1)).read_bytes(), "") for i in range(len(data + code))]
    digests = [digest_of(value, NAMES, str(tmp_path)) for value in values]
    assert len(set(digests[: len(data)]) - {None}) == len(data)
    assert digests[len(data) :] == [None] * len(code)
