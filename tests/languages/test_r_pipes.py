"""The pipes to R, with a stand-in at their other end, so that they are tested where R is not."""

import os
import sys

import pytest

from simstudy.languages.r.process import RProcess

# It opens each pipe by its path, in the order and the modes of server.R.
OPENS = """
import sys
paths = sys.argv[3:]
requests, replies, permits = (open(path, mode) for path, mode in zip(paths, ("rb", "wb", "rb")))
"""
EVERY_BYTE = bytes(range(256)) * 4000  # more than a pipe holds, with line ends and Ctrl-Z


@pytest.fixture
def stand_in(lab, monkeypatch):
    def started(code):
        lab.write("stand_in.py", code)
        call = f'"{sys.executable}" "{lab.path / "stand_in.py"}"'
        if os.name == "nt":
            lab.write(name := "Rscript.bat", f"@{call} %*")
        else:
            lab.write(name := "Rscript", f'#!/bin/sh\nexec {call} "$@"')
        (lab.path / name).chmod(0o700)
        monkeypatch.setenv("SIMSTUDY_RSCRIPT", str(lab.path / name))
        return RProcess({})

    return started


def test_every_byte_goes_and_returns_unchanged(stand_in):
    echo = f"replies.write(requests.read({len(EVERY_BYTE)}) + permits.read(1)); replies.flush()"
    process = stand_in(OPENS + echo)
    process.write(EVERY_BYTE)
    process.permit()
    assert process.replies.read() == EVERY_BYTE + b"."


@pytest.mark.parametrize("code", ["pass", OPENS], ids=["before it opens them", "afterwards"])
def test_nothing_waits_for_an_r_that_has_ended(stand_in, code):
    process = stand_in(code)
    assert process.replies.read() == b""
    process.write(EVERY_BYTE)
    process.permit()


@pytest.mark.skipif(os.name != "nt", reason="elsewhere the pipes have no names")
def test_a_named_pipe_can_be_opened_only_once(stand_in):
    again = "try: open(paths[0], 'rb')\nexcept OSError: replies.write(b'refused'); replies.flush()"
    assert stand_in(OPENS + again).replies.read() == b"refused"
