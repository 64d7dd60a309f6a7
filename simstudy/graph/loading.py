"""Import a study in its first worker, which shows what each of its functions takes."""

import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from simstudy.core.errors import Notify
from simstudy.graph.cells import Graph
from simstudy.graph.code import StudyCode
from simstudy.pool.cores import usable_cores
from simstudy.pool.process import Launcher
from simstudy.pool.supervisor import Supervisor
from simstudy.pool.workers import Workers


@contextmanager
def started(
    code: StudyCode,
    launcher: Launcher,
    notify: Notify,
    count: int | None = None,
    cluster: Any = None,
) -> Iterator[tuple[Graph, Workers]]:
    """Yield the study's graph and its workers, which are stopped afterwards."""
    scratch = str(Path(tempfile.gettempdir(), f"simstudy-{uuid.uuid4().hex}"))
    with ExitStack() as opened:
        # It goes last, since Windows cannot delete a file that a worker has mapped.
        opened.callback(shutil.rmtree, scratch, ignore_errors=True)
        first = opened.enter_context(closing(Supervisor(code.job(scratch), launcher)))
        # Only an import shows where a package lies, since the study may change the search path.
        while first.load().packages.keys() - code.packages.keys():
            code = code.with_packages(first.load().packages)
            if code.files != first.job.files:
                first.close()
                launcher.preload(code.imports)
                first = opened.enter_context(closing(Supervisor(code.job(scratch), launcher)))
        workers = Workers(first, count or usable_cores(), cluster, notify)
        opened.callback(workers.stop)
        yield Graph(code, first.load()), workers
