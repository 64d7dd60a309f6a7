"""Find how many workers this machine has room for."""

import contextlib
import math
import os
import sys
from pathlib import Path

# A container's quota and its period, under cgroup v2 and v1.
_QUOTAS = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """Count the cores that this process may use, within any limit of its container or Slurm job."""
    limits = [len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1]
    with contextlib.suppress(KeyError, ValueError):
        # Slurm sets the first only if the job asked for a number of cores.
        limits.append(
            int(os.environ.get("SLURM_CPUS_PER_TASK") or os.environ["SLURM_CPUS_ON_NODE"])
        )
    for names in _QUOTAS:
        with contextlib.suppress(OSError, ValueError):
            quota, period = " ".join((cgroup / name).read_text() for name in names).split()
            limits.append(math.ceil(int(quota) / int(period)))
    return min(limit for limit in limits if limit > 0)
