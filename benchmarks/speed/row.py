"""One row of the table: a command, its Python call and a peer, on one input."""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from timing import time_call, time_command

_QUICK_S = 3.0


@dataclass(frozen=True)
class Peer:
    name: str
    wall_s: float

    @classmethod
    def timed(cls, name, function, *args):
        return cls(name, seconds(function, *args))


def seconds(function, *args):
    """Quick work is done twice, so that it is not charged for imports."""
    first_s = time_call(function, *args)[1].wall_s
    return min(first_s, time_call(function, *args)[1].wall_s) if first_s < _QUICK_S else first_s


def measure(command, given, *words, call=None, output=None, peer=None, note=""):
    """Time `intraop COMMAND WORDS` and `call()`.

    With an `output` suffix, each gets a new path to write to: after `-o`, or as its argument.
    """
    with tempfile.TemporaryDirectory() as scratch:

        def new():
            return [] if output is None else [Path(tempfile.mkdtemp(dir=scratch)) / f"out{output}"]

        cost = time_command(*command.split(), *words, *(x for path in new() for x in ("-o", path)))
        call_s = call and seconds(lambda: call(*new()))
    return row(f"`{command}`", given, call_s, cost, peer, note)


def row(work, given, call_s=None, command=None, peer=None, note=""):
    found = {
        "Work": work,
        "Input": given,
        "Call, s": call_s,
        "Command, s": command and command.wall_s,
        "Peak, MB": command and command.peak_mb,
        "Peer": peer and peer.name,
        "Peer, s": peer and peer.wall_s,
        "Ours ÷ peer": peer and (call_s or command.wall_s) / peer.wall_s,
        "Note": note,
    }
    print("Timed", *(value for value in found.values() if value), file=sys.stderr)
    return found
