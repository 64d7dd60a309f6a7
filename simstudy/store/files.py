"""Write files so that they survive a kill or a full disk, and never overwrite the user's own."""

import hashlib
import itertools
import json
import os
import stat
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from simstudy.core.errors import Notify, RunError, listing, option
from simstudy.store import access

# These are the ledgers. Each has the digests of published files that are replaced together.
REPORT, EXPORTS, TREND = ".report-files.json", ".exported-files.json", ".trend-files.json"
DERIVED = ".derived-files.json"
FLOATS_SUFFIX = ".floats.npz"  # of the floats in a set-up value
_UNFINISHED = ".simstudy-unfinished"
_DIGEST = 32  # hexadecimal digits


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_DIGEST]


def file_digest(path: Path) -> str | None:
    """Digest a file's content, or return None for anything that is not a readable file."""
    try:
        return _digest_of(path)
    except (OSError, ValueError):  # the second is for a name that no file can have
        return None


def stored_digest(path: Path) -> str | None:
    """Digest a file of the results. Only its absence gives None, and never a failure to read it."""
    try:
        return access.read_with(_digest_of, path)
    except access.ABSENT:
        return None


def _digest_of(path: Path) -> str | None:
    if not stat.S_ISREG(path.stat().st_mode):
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGEST]


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn an OSError into a RunError that names the folder and says what to do."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise RunError(
            f"cannot write to {folder}: {cause}. What was already stored is intact. "
            "Make room or allow writing and run again, "
            f"or choose another folder with {option('out')}"
        ) from None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a new file that takes the place of `path` only once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name}.{os.getpid()}{_UNFINISHED}")
    try:
        with unfinished.open("wb") as file:
            yield file
            sync(file)
        access.move(unfinished, path)
    finally:
        with suppress(OSError):
            unfinished.unlink()


def sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def write(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def remove_unfinished(folder: Path) -> None:
    """Delete the partial files that killed writers left.

    Those of a live process stay, since a report may be written during a run.
    """
    import psutil  # workers use this module too, and must start quickly

    others = set(map(str, psutil.pids())) - {str(os.getpid())}
    for path in folder.glob(f".*{_UNFINISHED}"):
        if path.stem.rpartition(".")[2] not in others:
            with suppress(OSError):
                path.unlink()


def set_aside(folder: Path, names: Iterable[str], why: str, notify: Notify) -> None:
    """Move those files into a new folder under `earlier/`, and tell the user why."""
    present = [name for name in names if (folder / name).exists()]
    if not present:
        return
    access.require_closed(folder / name for name in present)
    stamp = time.strftime("%Y-%m-%d-%H%M%S")
    choices = (folder / "earlier" / f"{stamp}-{number}" for number in itertools.count(1))
    target = next(choice for choice in choices if not choice.exists())
    for name in present:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        access.move(folder / name, target / name)
    notify(f"Moved {listing(present)} to {target}: {why}.")


def publish(
    folder: Path, files: Mapping[str, bytes | Iterator[bytes]], notify: Notify, kind: str = REPORT
) -> None:
    """Replace the last set of published files with this one.

    A ledger of digests tells our files from those that the user wrote or edited. Ours are
    replaced, or deleted when obsolete. Theirs stay, or are set aside if we need the name.
    A file that is too large to hold comes in pieces.
    """
    ledger = read_ledger(folder, kind)
    if not files and not ledger:
        return
    found = {name: stored_digest(folder / name) for name in (*ledger, *files)}
    new: dict[str, list[str]] = {}
    with explained(folder):
        with ExitStack() as renames:  # all are written before any is replaced
            for name, content in files.items():
                if isinstance(content, bytes) and found[name] == digest(content):
                    new[name] = [str(found[name])]
                else:
                    new[name] = [_fill(renames.enter_context(replacing(folder / name)), content)]
            both = {name: ledger.get(name, []) + new.get(name, []) for name in found}
            ours = {name for name in both if found[name] in both[name]}
            changing = [name for name in new if found[name] not in new[name]]
            access.require_closed(folder / name for name in (*changing, *(ours - files.keys())))
            write(folder / kind, json.dumps(both).encode())  # after a kill, either version is ours
            why = "simstudy did not write this version"
            set_aside(folder, [name for name in files if name not in ours], why, notify)
        for name in ours - files.keys():
            access.remove(folder / name)
        write(folder / kind, json.dumps(new, indent=0).encode())


def published(folder: Path, kind: str) -> list[Path]:
    """List the files of a ledger that are still as simstudy wrote them."""
    ledger = read_ledger(folder, kind)
    return [folder / name for name in ledger if stored_digest(folder / name) in ledger[name]]


def _fill(file: BinaryIO, content: bytes | Iterator[bytes]) -> str:
    """Write the content to the file, and return its digest."""
    written = hashlib.sha256()
    for piece in [content] if isinstance(content, bytes) else content:
        file.write(piece)
        written.update(piece)
    file.flush()
    return written.hexdigest()[:_DIGEST]


def read_ledger(folder: Path, kind: str) -> dict[str, list[str]]:
    try:
        ledger = json.loads(access.read(folder / kind))
        inside = folder.resolve()
        return {
            name: list(digests)
            for name, digests in ledger.items()
            if (inside / name).resolve().is_relative_to(inside)
        }
    except (OSError, ValueError, AttributeError, TypeError):
        return {}
