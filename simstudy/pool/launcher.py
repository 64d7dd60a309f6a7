"""Choose how this system starts workers."""

import os
import sys

from simstudy.pool.process import Launcher
from simstudy.pool.spawning import SpawnLauncher

NO_FORK = "SIMSTUDY_NO_FORK"  # a variable that gives Linux the launcher of the other systems


def new_launcher() -> Launcher:
    """Fork on Linux alone. Windows cannot, and on macOS a fork after loading NumPy may crash."""
    if sys.platform == "linux":
        from simstudy.pool import forking

        if not os.environ.get(NO_FORK):
            return forking.ForkLauncher()
    return SpawnLauncher()
