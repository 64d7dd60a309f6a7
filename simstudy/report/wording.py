"""The names of measures and entries, as readers see them."""

from simstudy.config.entries import Boxplot, Entry, Mean, Paired, Performance, Rate
from simstudy.config.study import level_text

MEASURES = {
    "mean": "Mean",
    "rms": "Root mean square",
    "win_rate": "Win rate",
    "ties": "Ties",
    "p_value": "p",
    "difference": "Difference",
    "median": "Median",
    "q1": "Lower quartile",
    "q3": "Upper quartile",
    "slope": "Slope",
    "bias": "Bias",
    "rbias": "Relative bias",
    "empse": "Empirical SE",
    "mse": "MSE",
    "rmse": "RMSE",
    "relprec": "Precision gain, %",
    "modelse": "Model SE",
    "relerror": "Error of the SE, %",
    "cover": "Coverage",
    "becover": "Bias-eliminated coverage",
    "width": "Interval width",
    "power": "Power",
}


def subject(entry: Entry) -> str:
    if isinstance(entry, Paired):
        return f"Paired comparison of {entry.of} with {entry.baseline}"
    if isinstance(entry, Boxplot):
        return f"Distribution of {entry.of}"
    if isinstance(entry, Rate):
        return f"Rate of {entry.of} over {entry.over}"
    if isinstance(entry, Performance):
        return f"Performance of {entry.of}"
    return f"{MEASURES[entry.average]} of {entry.of}"


def heading(entry: Entry) -> str:
    return subject(entry) if entry.name.startswith(f"{entry.kind}-{entry.of}") else entry.name


def label(entry: Entry, measure: str) -> str:
    if isinstance(entry, Paired):
        return f"{MEASURES[measure]} against {entry.baseline}"
    return (
        f"{MEASURES[measure]} of {entry.of}"
        if isinstance(entry, Mean | Rate)
        else MEASURES[measure]
    )


def expected_label(entry: Entry) -> str:
    return "Published" if entry.expected and entry.expected.replicates else "Expected"


def method_of(entry: Entry) -> str:
    """How the entry's measures are defined, in a sentence or two."""
    if isinstance(entry, Paired):
        test = "exact sign test" if entry.test == "exact" else "z test"
        return (
            f"The win rate is the share of replicates in which {entry.of} is {entry.better} than "
            f"under {entry.baseline}, with a tie as half. p is from the two-sided {test}."
        )
    if isinstance(entry, Rate):
        return (
            f"The slope is that of log {MEASURES[entry.average].lower()} of {entry.of} on log "
            f"{entry.over}, with a jackknife MCSE."
        )
    if not isinstance(entry, Performance):
        return ""
    sentences = []
    if entry.lower or entry.se:
        source = "the SE and a normal quantile" if entry.df is None else "the SE and a t quantile"
        source = f"{entry.lower} and {entry.upper}" if entry.lower else source
        sentences.append(f"Intervals are {100 * entry.level:g}%, from {source}.")
    if "power" in entry.measures:
        rule = (
            f"{entry.p} at most {1 - entry.level:g}" if entry.p else "an interval that excludes 0"
        )
        sentences.append(f"Power is the share with {rule}.")
    if entry.baseline is not None:
        sentences.append(f"The precision gain is over {entry.baseline}.")
    if entry.mcse == "normal":
        sentences.append("MCSEs assume normal estimates.")
    return " ".join(sentences)


def estimand(entry: Performance) -> str:
    if entry.truth is None:
        return f"{entry.estimate}, with no true value given"
    return f"{entry.estimate} estimates {level_text(entry.truth)}"
