"""Any graph of steps gives the rows of a plain nested loop on the same streams."""

import hashlib
import itertools
import json
import random

import numpy as np
import pytest

from simstudy.core.streams import generator

SEED, FACTORS = 5, {"a": [1, 2], "b": [3, 4]}


def random_study(rng):
    """Steps by name, each with its alternatives. Every stage is taken by some later step."""

    def step(sources, factors=FACTORS):
        return {
            "takes": sources,
            "factors": [name for name in factors if rng.random() < 0.3],
            "batch": rng.random() < 0.35,
            "fails": rng.choice([None, None, "raise", "raise", "crash"]),
        }

    steps = {"data": {"": step([]) | {"batch": False, "fails": None}}}
    for name in ("s1", "s2", "s3")[: rng.randint(1, 3)]:
        labels = rng.choice([[""], [""], ["x", "y"]])
        steps[name] = {
            one: step(rng.sample(list(steps), rng.randint(1, min(2, len(steps))))) for one in labels
        }
    stages = list(steps)
    methods = {label: step(rng.sample(stages, rng.randint(1, 2))) for label in "AB"}
    methods["A"]["factors"], methods["B"]["takes"] = list(FACTORS), stages
    score = step(["result", rng.choice(stages)]) | {"batch": False} if rng.random() < 0.5 else None
    return steps, methods, score


def value_of(step, inputs, levels, noise):
    """What a step returns, or None where it fails."""
    value = noise + sum(inputs) / 2 + sum(levels[name] for name in step["factors"]) / 10
    return None if noise > {"raise": 1.5, "crash": 2.4}.get(step["fails"], np.inf) else value


def source_of(name, step, is_last):
    parameters = ", ".join(["rng", *step["takes"], *step["factors"]])
    noise = "np.array([one.normal() for one in rng])" if step["batch"] else "rng.normal()"
    failing = {
        "raise": "assert np.all(noise <= 1.5)",
        "crash": "np.any(noise > 2.4) and os._exit(1)",
    }
    value = (
        f"noise + sum([{', '.join(step['takes'])}]) / 2 + sum([{', '.join(step['factors'])}]) / 10"
    )
    lines = [
        f"noise = {noise}",
        failing.get(step["fails"], ""),
        f"return {{'x': {value}}}" if is_last else f"return {value}",
    ]
    return f"def {name}({parameters}):\n" + "".join(f"    {line}\n" for line in lines)


def key(*parts):
    return hashlib.blake2b(json.dumps(parts, sort_keys=True).encode(), digest_size=16).digest()


def nested_loop(steps, methods, score, replicates):
    """By levels, method and replicate: the output, or None for a failure."""
    factors = FACTORS | {name: list(own) for name, own in steps.items() if len(own) > 1}
    found = {}
    for combination, replicate in itertools.product(
        itertools.product(*factors.values()), range(1, replicates + 1)
    ):
        levels, values = dict(zip(factors, combination, strict=True)), {}

        def call(step, stream, levels=levels, values=values, replicate=replicate):
            bits = hashlib.blake2b(
                stream + replicate.to_bytes(8, "little"), digest_size=48
            ).digest()
            inputs = [values[name] for name in step["takes"]]
            return (
                None if None in inputs else value_of(step, inputs, levels, generator(bits).normal())
            )

        data = key(SEED, {name: levels[name] for name in steps["data"][""]["factors"]})
        for name, own in steps.items():
            label = levels.get(name, "")
            values[name] = call(
                own[label], data if name == "data" else key(data.hex(), "stage", name, label)
            )
        for label, method in methods.items():
            values["result"] = call(method, key(data.hex(), "method", label))
            row = call(score, key(data.hex(), "score")) if score else values["result"]
            found[*combination, label, replicate] = row
    return list(factors), found


def write(lab, steps, methods, score, replicates):
    code = ["import os\nimport numpy as np\n"]

    def entry(name, step, is_last=False):
        code.append(source_of(name, step, is_last))
        return {"use": f"study.py:{name}"} | ({"batch": True} if step["batch"] else {})

    stages = {
        name: {one: entry(f"make_{name}{one}", step) for one, step in own.items()}
        for name, own in steps.items()
    }
    stages = {name: own.get("", own) for name, own in stages.items()}
    config = {
        "seed": SEED,
        "replicates": replicates,
        "factors": FACTORS,
        "data": stages.pop("data"),
        "stages": stages,
    }
    config["methods"] = {label: entry(label, step, not score) for label, step in methods.items()}
    config |= {"score": entry("score", score, True)} if score else {}
    lab.write("study.py", "".join(code))
    lab.config(**config)


@pytest.mark.parametrize("number", range(12))
def test_a_random_graph_gives_the_rows_of_a_nested_loop(lab, number):
    rng = random.Random(number)
    study, replicates = random_study(rng), rng.choice([7, 30, 110])
    write(lab, *study, replicates)
    if rng.random() < 0.5:
        lab.run("--replicates", 5)
    lab.run("--workers", rng.randint(1, 3))
    factors, expected = nested_loop(*study, replicates)
    rows = lab.rows().set_index([*factors, "method", "replicate"])
    assert len(rows) == len(expected)
    rows = rows.loc[list(expected)]
    assert (rows.status != "ok").tolist() == [value is None for value in expected.values()]
    np.testing.assert_array_equal(rows.x, np.array(list(expected.values()), float))
