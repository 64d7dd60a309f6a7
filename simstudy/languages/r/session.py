"""Keep one R process running for each R file, and call its functions as steps."""

import math
import os
import struct
import sys
import warnings
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from simstudy.core import streams
from simstudy.core.errors import InputError, suggest
from simstudy.core.messages import Job, Target
from simstudy.core.signature import Signature
from simstudy.languages.foreign import EMPTIES, REMOVES, Foreign, Packed, Shared
from simstudy.languages.r.converting import RValue, as_plain
from simstudy.languages.r.process import RProcess
from simstudy.languages.r.r_files import START_UP
from simstudy.languages.r.reading import NA_INTEGER, parsed, rehomed
from simstudy.languages.r.statements import descriptions_in
from simstudy.languages.r.writing import serialised_message, serialised_request
from simstudy.store.files import digest

_NO_SEED = bytes(48)  # for an action that draws nothing
_WORDS = 624  # of the Mersenne Twister
_SIZE, _REPLY = struct.Struct("d"), struct.Struct("4d")


class RError(Exception):
    """Reports an error in an R step."""


class RWarning(Warning):
    """Reports a warning from an R step."""


class Message(Warning):
    """Carries what R's `message` said. The class name marks it as a remark, not a warning."""


class Sessions:
    """Gives each R file its own process, so that its definitions and packages reach no other."""

    def __init__(self, job: Job) -> None:
        self._job, self._sessions = job, dict[str, Session]()

    def function(self, target: Target) -> Foreign:
        name, *others = self._job.files_of[target]
        if name not in self._sessions:
            # On a cluster, the user's own start-up files take the place of any that are there.
            variables = {
                variable: next((path for path in others if Path(path).name == file), os.devnull)
                for file, variable in START_UP.items()
                if self._job.mirror
            }
            self._sessions[name] = Session(name, self._job.seed, variables)
        summary = self._description(target)
        return Function(self._sessions[name], target.function, summary, self._packed_for)

    def _description(self, target: Target) -> str:
        """Find the comment above a function, in its own file or else in one that is loaded."""
        for name in self._job.files_of[target]:
            if target.function in (found := descriptions_in(self._job.files.get(name, b""))):
                return found[target.function]
        return ""

    def _packed_for(self, session: "Session", value: RValue) -> bytes:
        """Serialise a value for a session, first copying over any globals that it needs.

        A function or a formula in a value must see the globals of the file that made it.
        """
        if value.file == session.name or not (bytes_there := rehomed(value.serialised, value.file)):
            return value.serialised
        if value.file not in session.adopted:
            session.adopted.add(value.file)
            found = self._sessions[value.file].ask("globals", _NO_SEED)["value"]
            session.ask(
                "adopt", _NO_SEED, file=value.file, packed=rehomed(found, value.file) or found
            )
        return bytes_there


class Session:
    """Runs `server.R` in an R process that has loaded one file."""

    def __init__(self, name: str, seed: int, variables: Mapping[str, str] = {}) -> None:
        self.name, self.adopted = name, set[str]()  # the files whose globals it has a copy of
        self.setups: dict[str, str] = {}  # the key of each set-up value that R has kept
        self.awaited: deque[tuple[Function, bytes]] = deque()  # calls sent ahead, with their bits
        self._unanswered = 0
        self._process = RProcess(variables)
        bits = streams.entropy(streams.key(seed, "import", Path(name).name), 0)
        reply = self.ask("load", bits, path=name)
        if "error" in reply:
            base = f"{Path(name).name}:"  # which R gives without its folder
            places = [
                f"{name}:{place.removeprefix(base)}" if place.startswith(base) else place
                for place in _places(reply)
            ]
            raise InputError(": ".join([*places[-1:], reply["error"].partition("\n")[0]]))
        # An edit to the user's own package need not raise its version.
        own = {name: f"code {digest(code)[:12]}" for name, code in dict(reply["own"]).items()}
        packages = sorted((dict(reply["packages"]) | own).items())
        self.versions = {"R": reply["r"]} | {
            f"R {package}": version for package, version in packages
        }

    def ask(self, action: str, bits: bytes, **details: Any) -> dict[str, Any]:
        """Have R carry out one of the actions in `server.R`, seeded from `bits`, and reply."""
        self.send([_request(action, bits, details)])
        return self.receive()

    def send(self, requests: list[bytes]) -> None:
        """Give R some requests in one message. Replies that nobody has read are dropped first."""
        while self._unanswered:
            self.receive()
        self.awaited.clear()
        message = serialised_message(requests)
        self._process.write(_SIZE.pack(len(message)) + message)
        self._unanswered = len(requests)

    def receive(self) -> dict[str, Any]:
        """Wait for the next reply, and pass on R's news of the files that it touches."""
        replies = self._process.replies
        with suppress(struct.error):
            while True:
                size, is_bare, drawn, seconds = _REPLY.unpack(replies.read(_REPLY.size))
                if len(content := replies.read(int(size))) < size:
                    break
                reply: dict[str, Any] = (
                    {"value": content} if is_bare else dict(as_plain(parsed(content)))
                )
                if "file" not in reply:
                    self._unanswered -= 1
                    return reply | {"drawn": "" if math.isnan(drawn) else drawn, "seconds": seconds}
                sys.audit(event := f"simstudy.{reply['verb']}", reply["file"], self.name)
                if event in (EMPTIES, REMOVES):
                    self._process.permit()
        self._process.end_likewise()


def _request(action: str, bits: bytes, details: Mapping[str, Any]) -> bytes:
    # The whole state, since `set.seed` takes 32 bits, which replicates would come to share.
    seed = streams.generator(bits).bit_generator.random_raw(_WORDS // 2 + 1).view(np.int32)
    seed[seed == NA_INTEGER] = 0
    seed[1] = _WORDS  # its position; R itself puts the code of its kinds before that
    return serialised_request(seed, action, details)


class Function(Foreign):
    """Calls one R function as a step, after checking that it exists and has its packages."""

    def __init__(
        self, session: Session, name: str, summary: str, pack: Callable[[Session, RValue], bytes]
    ) -> None:
        self._pack = pack
        self._session, self._name, self.versions = session, name, session.versions
        found = session.ask("describe", _NO_SEED, name=name)
        if "parameters" not in found:
            others = suggest(name, found.get("functions", []))
            raise InputError(f'{session.name} has no function "{name}".{others}')
        for package, place in dict(found["absent"]).items():
            raise InputError(f'{place}: R has no package "{package}". Install it in R')
        if "rng" in (names := found["parameters"]):
            raise InputError(f'{name} takes "rng", but R\'s own generator is seeded for each call')
        defaults = {
            key: value.tolist() if isinstance(value, np.ndarray) else value
            for key, value in dict(found["defaults"]).items()
        }
        self._before_dots = names[: names.index("...")] if "..." in names else []
        self.signature = Signature(
            parameters=tuple(parameter for parameter in names if parameter != "..."),
            required=frozenset(found["required"]) - {"..."},
            defaults=defaults,
            types={parameter: type(value).__name__ for parameter, value in defaults.items()},
            takes_any="..." in names,
            summary=summary,
        )

    def __call__(
        self,
        bits: bytes,
        arguments: Mapping[str, Any],
        given: Mapping[str, Any],
        setups: Mapping[str, Shared],
    ) -> Packed:
        session = self._session
        if not (session.awaited and session.awaited.popleft() == (self, bits)):
            session.send([self._request(bits, arguments, given, setups)])
        reply = session.receive()
        self.drawn, self.seconds = str(reply["drawn"]), max(reply["seconds"], 0)
        if "remark" in reply:
            warnings.warn(reply["remark"], Message, stacklevel=1)
        if "warning" in reply:
            warnings.warn(reply["warning"], RWarning, stacklevel=1)
        if "error" in reply:
            places = _places(reply)
            error = RError(reply["error"] + "".join(f" ({place})" for place in places[-1:]))
            error.add_note(f"R's calls: {' > '.join(places)}")
            raise error
        return RValue(reply["value"], self._session.name)

    def send_ahead(self, calls: Sequence[Mapping[str, Any]]) -> None:
        session, requests = self._session, []
        kept = dict(session.setups)
        try:
            for call in calls:
                requests.append(self._request(**call))
        except Exception:  # the call at fault raises it again, when its turn comes
            session.setups = kept
            return
        session.send(requests)
        session.awaited.extend((self, call["bits"]) for call in calls)

    def _request(
        self,
        bits: bytes,
        arguments: Mapping[str, Any],
        given: Mapping[str, Any],
        setups: Mapping[str, Shared],
    ) -> bytes:
        kept = self._session.setups
        values = _as_typed_in_r(arguments) | dict(given)
        values |= {
            name: setup.value() for name, setup in setups.items() if kept.get(name) != setup.key
        }
        # R's partial matching would take n for nsim. Passing nsim's default prevents that.
        for name in set(self._before_dots) - set(values) - set(setups):
            if any(
                name.startswith(argument) for argument in values.keys() - self.signature.parameters
            ):
                if name not in self.signature.defaults:
                    raise RError(f'a factor would fill "{name}" in part. Put "{name}" after "..."')
                values[name] = _as_typed_in_r(self.signature.defaults[name])
        packed = {
            key: self._pack(self._session, value)
            for key, value in values.items()
            if isinstance(value, RValue)
        }
        values = {key: value for key, value in values.items() if key not in packed}
        details = {
            "name": self._name,
            "arguments": values,
            "packed": packed,
            "setups": list(setups),
        }
        request = _request("call", bits, details)
        kept |= {name: setup.key for name, setup in setups.items()}
        return request


def _places(reply: Mapping[str, Any]) -> list[str]:
    return list(np.atleast_1d(reply.get("places", [])))


def _as_typed_in_r(value: Any) -> Any:
    """Make a config's whole numbers doubles, as 50000 is in R, whose integers overflow at 2³¹."""
    if isinstance(value, Mapping):
        return {name: _as_typed_in_r(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_typed_in_r, value))
    return float(value) if type(value) is int else value
