"""Let the runs of many tests fork their workers from one server.

Starting a server is most of a small run's cost. Runs in a process of their own still start one.
"""

import os
import sys
import threading

from simstudy.pool.forking import ForkLauncher
from simstudy.pool.preloading import usual_among

MOST_SERVERS = 6
servers = {}  # the one used last comes last


class SharedLauncher:
    """It shares a server only with runs that would have started the very same one."""

    def __init__(self):
        variables = {**os.environ, "PYTEST_CURRENT_TEST": ""}
        paths = tuple(map(os.path.abspath, sys.path))
        self._inherited = frozenset(variables.items()), paths, os.fstat(2).st_ino
        self._imports, self._lock = set(), threading.Lock()

    def preload(self, imports):
        self._imports.update(usual_among(imports))

    def start(self):
        with self._lock:
            key = self._inherited, frozenset(self._imports)
            if not (server := servers.pop(key, None)):
                (server := ForkLauncher()).preload(self._imports)
            servers[key] = server
        return server.start()

    def close(self):
        while len(servers) > MOST_SERVERS:
            servers.pop(next(iter(servers))).close()
