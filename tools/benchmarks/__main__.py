"""python -m tools.benchmarks [NAME ...] [--quick]"""

import argparse
import os
import sys

from simstudy.core.environment import ENVIRONMENT

os.environ.update(ENVIRONMENT)  # one BLAS thread, before NumPy loads

from tools.benchmarks import (
    blocks,
    commands,
    history,
    optimisers,
    r,
    rbf,
    reports,
    revisions,
    stopping,
)

BENCHMARKS = {
    "bfgs": optimisers.bfgs,
    "lm": optimisers.levenberg_marquardt,
    "rbf": rbf.least_squares,
    "table1": commands.table1,
    "parallel": commands.parallel,
    "overhead": commands.overhead,
    "ttest": commands.t_tests,
    "blocks": blocks.t_tests,
    "idle-blocks": blocks.idle,
    "solve": commands.solve,
    "claims": stopping.claims,
    "r": r.steps,
    "growth": reports.growth,
    "huge": reports.huge,
    "outputs": reports.outputs,
    "caption": reports.caption,
    "diff": reports.diff,
    "revisions": revisions.revisions,
    "status": history.status,
    "history": history.history,
    "audit": commands.audit,
    "shards": commands.shards,
    "help": commands.start_up,
}
ONLY_IF_NAMED = ("huge", "revisions")

parser = argparse.ArgumentParser()
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that all start")
arguments = parser.parse_args()
if unknown := set(arguments.names) - set(BENCHMARKS):
    parser.error(f"no benchmark {unknown.pop()}: choose from {', '.join(BENCHMARKS)}")

missed = False
for name in arguments.names or [name for name in BENCHMARKS if name not in ONLY_IF_NAMED]:
    for row in BENCHMARKS[name](arguments.quick):
        verdict = "" if arguments.quick else {True: "holds", False: "MISSED", None: ""}[row.holds]
        missed |= verdict == "MISSED"
        detail = "; ".join(filter(None, (row.aim, row.detail)))
        print(
            f"{name:11} {row.what:56} {row.result:>9}  {row.floor:10} {verdict:7} {detail}",
            flush=True,
        )
sys.exit(missed)
