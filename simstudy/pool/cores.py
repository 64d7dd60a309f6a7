"""Find how many workers this machine has room for."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

# The cores of a job under PBS Pro, Torque, SGE and LSF.
_JOB_CORES = ("NCPUS", "PBS_NUM_PPN", "NSLOTS", "LSB_DJOB_NUMPROC")
# By controller, the files with a cgroup's quota and its period. Version 2 names no controller.
_QUOTA_FILES = {"": ["cpu.max"], "cpu": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}


def usable_cores(
    cgroups: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")
) -> int:
    """Count the cores that this process may use, within any limit of its container or its job."""
    cores = os.cpu_count() or 1
    if sys.platform == "linux":
        cores = len(os.sched_getaffinity(0))
    limits = [cores, *_scheduler_limits(), *_quotas(cgroups, membership)]
    return min(limit for limit in limits if limit > 0)


def _scheduler_limits() -> list[int]:
    # Slurm sets the first only if the job asked for a number of cores.
    slurm = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    values = [slurm, *(os.environ.get(name, "") for name in _JOB_CORES)]
    return [int(value) for value in values if value.strip().isdecimal()]


def _quotas(cgroups: Path, membership: Path) -> Iterator[int]:
    """Yield the quota, in cores, of the process's own cgroup and of each one above it."""
    groups = _own_cgroups(membership)
    for controller, names in _QUOTA_FILES.items():
        group = PurePosixPath(groups.get(controller, "").lstrip("/"))
        for level in (group, *group.parents):
            folder = cgroups / controller / level
            with suppress(OSError, ValueError):  # this level sets no quota
                quota, period = " ".join((folder / name).read_text() for name in names).split()
                yield math.ceil(int(quota) / int(period))


def _own_cgroups(membership: Path) -> dict[str, str]:
    """Read the process's cgroup for each controller, from lines such as `4:cpu,cpuacct:/jobs/7`."""
    groups: dict[str, str] = {}
    with suppress(OSError, ValueError):
        for line in membership.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            groups |= dict.fromkeys(controllers.split(","), group)
    return groups
