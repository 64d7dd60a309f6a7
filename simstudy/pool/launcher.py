"""Choose how this system starts workers."""

import os
import sys

from simstudy.pool.process import Launcher
from simstudy.pool.spawning import SpawnLauncher

NO_FORK = "SIMSTUDY_NO_FORK"  # a variable that gives Linux the launcher of the other systems


def new_launcher() -> Launcher:
    """Windows cannot fork, and on macOS a process that has loaded NumPy may crash if it does."""
    if sys.platform == "linux":
        from simstudy.pool import forking

        if not os.environ.get(NO_FORK):
            return forking.ForkLauncher()
    return SpawnLauncher()
