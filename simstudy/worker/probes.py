"""Run the audit's errands, which find things out about a step and give no rows."""

import time

import numpy as np

from simstudy.core import streams
from simstudy.core.tasks import Call, Outcome
from simstudy.languages.foreign import Foreign
from simstudy.languages.python.generators import state_of
from simstudy.worker.caller import Caller


def pause(call: Call, caller: Caller, seconds: float) -> Outcome:
    time.sleep(seconds)
    return Outcome()


def draws(call: Call, caller: Caller) -> Outcome:
    """Say whether a function draws from a stream that it is given, without seeding it anew.

    If so, the generators that it moves end in other states in replicate 2 than in replicate 1.
    """
    moved, function, generators = [], caller.functions[call.target], caller.importer.generators
    for replicate in (1, 2):
        bits = streams.entropy(call.stream, replicate)
        rng = streams.generator(bits)
        streams.seed_globals(bits)
        generators.seed(bits, function)
        before = [state_of(rng.bit_generator), *generators.states()]
        numbers = {"replicate": replicate + np.arange(call.batch)} if call.batch else {}
        try:
            caller(call, replicate, {"rng": rng, **numbers})
        except BaseException:  # then it is not the same every time
            return Outcome(value=True)
        after = [state_of(rng.bit_generator), *generators.states()]
        moved.append([end for start, end in zip(before, after, strict=False) if start != end])
        if isinstance(function, Foreign):
            moved[-1] = [function.drawn]
    return Outcome(value=moved[0] != moved[1])
