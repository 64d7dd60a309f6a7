"""What release 0.1.0 drew and how rows are keyed. A failure here changes users' numbers."""

import json

import pyarrow.parquet as pq

CODE = """
import random
import numpy as np

ON_IMPORT = {"import numpy": np.random.randint(2**31), "import python": random.getrandbits(48)}

def draws(rng, step):
    return {
        step: rng.integers(2**48),
        f"{step} spawned": rng.spawn(1)[0].integers(2**48),
        f"{step} numpy": np.random.randint(2**31),
        f"{step} python": random.getrandbits(48),
    }

def data(rng, n, label, shift=0, options=None):
    return draws(rng, "data")

def single(data, rng, scale):
    return data | draws(rng, "own")

def batched(data, rng, scale):
    return data | {
        "own": np.array([one.integers(2**48) for one in rng]),
        "own numpy": np.random.randint(2**31, size=len(rng)),
    }

def score(rng, result, points):
    return result | draws(rng, "score") | ON_IMPORT
"""
STUDY = {
    "seed": 2024,
    "replicates": 102,
    "factors": {"n": [3.0], "label": ["é"], "shift": [0], "scale": [0.5]},
    "data": {"use": "study.py:data", "with": {"options": {"b": [1, True], "a": None}}},
    "methods": {"One": "study.py:single", "Many": {"use": "study.py:batched", "batch": True}},
    "score": {"use": "study.py:score", "with": {"points": 10}},
}
DRAWS = {
    "One": {
        "data": 106848573389047,
        "data spawned": 258685151680024,
        "data numpy": 1569027948,
        "data python": 53127329394956,
        "own": 243244470511727,
        "own spawned": 269659683764981,
        "own numpy": 982740463,
        "own python": 197565879865307,
        "score": 37904419189958,
        "score spawned": 119732830962183,
        "score numpy": 2085838072,
        "score python": 146359568630667,
        "import numpy": 1594988303,
        "import python": 53315925603850,
    },
    "Many": {
        "data": 106848573389047,
        "data spawned": 258685151680024,
        "data numpy": 1569027948,
        "data python": 53127329394956,
        "own": 222971830894964,
        "own numpy": 175572742,
        "score": 37904419189958,
        "score spawned": 119732830962183,
        "score numpy": 2085838072,
        "score python": 146359568630667,
        "import numpy": 1594988303,
        "import python": 53315925603850,
    },
}
KEYS = {"35dc4da8d88311cb2a419f6fd829e975", "0c20ea0a801d6a4a4fdb339338807c11"}  # of format 3


def test_every_stream_and_key_is_the_released_one(lab):
    lab.write("study.py", CODE)
    lab.config(**STUDY)
    lab.run()
    rows = lab.rows().query("replicate == 102").set_index("method").loc[:, "data":]
    assert {label: row.dropna().map(int).to_dict() for label, row in rows.iterrows()} == DRAWS
    headers = [
        json.loads(pq.read_metadata(path).metadata[b"simstudy"])
        for path in lab.out.glob(".cache/log/*/*.parquet")
    ]
    assert {piece[0] for header in headers for piece in header["pieces"]} == KEYS
