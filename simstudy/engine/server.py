"""Imported by the fork server alone, before anything slow."""

import ctypes
import signal
import sys

_PR_SET_PDEATHSIG = 1

# Left to itself the server notices that the run has ended only once its imports are done.
if sys.platform == "linux":
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
