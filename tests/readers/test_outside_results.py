"""`simstudy report` on a table made elsewhere. The reference numbers are rsimsum's."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import simstudy
from tests.support.lab import DATA

RAW = pd.read_csv(DATA / "location_raw.csv")
FLAGS = {
    "estimate": "theta",
    "se": "se",
    "truth": "0.5",
    "method": "method",
    "replicate": "rep",
    "baseline": "mean",
}
WORDS = [word for name, value in FLAGS.items() for word in (f"--{name}", value)]


def measured(table, **changes):
    summary = simstudy.summarise(table, by="size", **FLAGS | changes).summary
    summary = summary.rename(columns=str.lower).drop(columns=["entry", "of"])
    return {(row.measure, row.size, row.method): row for row in summary.itertuples()}


def measured_frame(frame, folder, **changes):
    frame.to_parquet(folder / "frame.parquet")
    return measured(folder / "frame.parquet", **changes)


def test_the_shared_measures_match_rsimsum(lab):
    lab.cli(
        "report",
        DATA / "location_raw.csv",
        *WORDS,
        "--by",
        "size",
        "--mcse",
        "normal",
        "--out",
        lab.out,
    )
    reference = pd.read_csv(DATA / "location_summary.csv").rename(columns={"stat": "measure"})
    both = reference.merge(lab.summary(), on=["measure", "method", "size"], suffixes=("_r", ""))
    assert (len(both), both.measure.nunique()) == (60, 10)
    np.testing.assert_allclose(both.value, both.est, rtol=0, atol=1e-9)
    # This method is the baseline rescaled, so the MCSE of its gain is rounding noise.
    noise = (both.measure == "relprec") & (both.method == "shrunk")
    assert ((both.mcse - both.mcse_r).abs() < np.where(noise, 1e-5, 1e-9)).all()


def european(frame):
    return frame.to_csv(index=False, sep=";", decimal=",")


def titled(frame):
    return "Résumé – simulation, 2024,,,\n,,,,\n" + frame.to_csv(index=False).replace(
        "\n", "\n\n", 9
    )


SAVED = {
    "shuffled": lambda frame: frame.sample(frac=1, random_state=0).to_csv(index=False).encode(),
    "semicolons": lambda frame: european(frame).encode(),
    "BOM and CRLF": lambda frame: frame.to_csv(index=False, lineterminator="\r\n").encode(
        "utf-8-sig"
    ),
    "title in Windows-1252": lambda frame: titled(frame).encode("cp1252"),
    "UTF-16 tabs": lambda frame: frame.to_csv(index=False, sep="\t").encode("utf-16"),
    "write.csv": lambda frame: frame.to_csv(na_rep="NA", quoting=2).encode(),
    "write.table": lambda frame: (
        frame.rename(str).to_csv(sep=" ", na_rep="NA", quoting=2, index_label=False).encode()
    ),
    "capitals": lambda frame: frame.rename(columns=str.upper).to_csv(index=False).encode(),
    "footer": lambda frame: (frame.to_csv(index=False) + "\nMade on Tuesday\n").encode(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_table_as_users_save_it_gives_the_same_numbers(tmp_path, save):
    frame = RAW.assign(
        se=RAW.se.mask(RAW.index == 3), method=RAW.method.replace("shrunk", "rétréci")
    )
    (tmp_path / "saved.csv").write_bytes(save(frame))
    assert repr(measured(tmp_path / "saved.csv")) == repr(measured_frame(frame, tmp_path))


def test_a_missing_row_or_se_lowers_only_the_counts_that_it_should(tmp_path):
    def lowered(frame):
        found = measured_frame(frame, tmp_path)
        return {(key[0], key[2]) for key in found if found[key].replicates < whole[key].replicates}

    whole, first = (
        measured_frame(RAW, tmp_path),
        RAW.index == RAW.query("method == 'mean'").index[0],
    )
    need_se = {"modelse", "relerror", "cover", "becover", "width", "power"}
    assert lowered(RAW.assign(se=RAW.se.mask(first))) == {(measure, "mean") for measure in need_se}
    own = {
        (measure, method)
        for measure, _, method in whole
        if method == "mean" or measure == "relprec"
    }
    assert lowered(RAW[~first]) == own


def test_a_varying_truth_t_intervals_and_p_values(tmp_path):
    drift, half = np.sin(RAW.rep), stats.t.ppf(0.95, 4) * RAW.se
    frame = RAW.assign(theta=RAW.theta + drift, true=0.5 + drift, p=RAW.rep / 200)
    found = measured_frame(frame, tmp_path, truth="true", df="4", p="p", level=0.9)
    frame = frame.assign(error=RAW.theta - 0.5, covers=(RAW.theta - 0.5).abs() <= half)
    for key, cell in frame.groupby(["size", "method"]):
        assert found["empse", *key].value == pytest.approx(cell.error.std())
        assert found["cover", *key].value == pytest.approx(cell.covers.mean())
        assert found["power", *key].value == pytest.approx((cell.p <= 0.1).mean())


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], 'Is a --by or --method missing, for "size"?'),
        (["--by", "sise"], 'no column "sise" for --by. Did you mean "size"?'),
        (["--by", "size", "--baseline", "meen"], 'Did you mean "mean"?'),
        (
            ["--by", "size", "--p", "method"],
            'location_raw.csv:2: "mean" in the column "method" is not',
        ),
    ],
)
def test_a_wrong_flag_is_named(lab, flags, cause):
    assert cause in lab.refused("report", DATA / "location_raw.csv", *WORDS[:-2], *flags)
    assert not (lab.path / "results").exists()


def test_a_stray_spelling_of_a_method_is_not_taken_for_another_method(lab):
    RAW.assign(method=RAW.method.mask(RAW.index == 0, "Mean")).to_csv(
        lab.path / "t.csv", index=False
    )
    said = lab.refused("report", "t.csv", *WORDS, "--by", "size")
    assert 't.csv:2: "Mean" in the column "method" is nearly "mean"' in said


def test_odd_rows_and_labels_are_all_counted_and_missing_df_means_normal(lab):
    rows = ["1.1,a,NA,NA,NA", "1.1,a,1,0.4,2", "1.10,a,1,0.4,", "1.10,a,1,0.4,", "#2,a,1,1,"]
    lab.write("t.csv", "\n".join(["method,note,est,se,df", *rows]))
    summary = simstudy.summarise(lab.path / "t.csv", estimate="est", se="se", df="df").summary
    power = summary.query("measure == 'power'")[["method", "value", "replicates"]]
    assert power.to_numpy().tolist() == [["#2", 0, 1], ["1.1", 0, 1], ["1.10", 1, 2]]


def test_a_data_frame_gives_what_its_file_does_and_labels_stay_text(lab):
    frame = RAW.assign(method=RAW.method.replace("shrunk", "None")).set_index(["rep", "size"])
    assert repr(measured(frame)) == repr(measured_frame(frame, lab.path))
    assert ("bias", RAW["size"][0], "None") in measured(frame)
    with pytest.raises(simstudy.InputError, match='"level" must be below 1'):
        measured(frame, level=95)
