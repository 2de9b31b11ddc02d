"""EEG cleaning at 64 channels and 500 Hz, beside today's Python stack."""

import numpy as np
from timing import time_call

import intraop
from intraop.io import read_eeg
from intraop.simulate.eeg import CAP_64, write_eeg
from speed.row import Peer, measure

_PEER_MINUTES = 8


def simulate(path, minutes):
    """Blinks and a dead electrode. No cautery, since the peer has nothing that masks it."""
    blink_times_s = np.cumsum(np.random.default_rng(7).uniform(1, 6, 20 * minutes))
    return write_eeg(
        path,
        duration_s=60 * minutes,
        seed=7,
        channels=CAP_64,
        sfreq=500,
        blink_times_s=blink_times_s,
        dead_channel="CP2",
    )


def rows(scratch, kept):
    from eeg_peer import peer_tar

    path = simulate(scratch / "eeg.vhdr", _PEER_MINUTES)
    theirs, peer = time_call(peer_tar, read_eeg(path), 50)
    ours = intraop.eeg_metrics(path).set_index("metric")["value"]["tar"]
    yield _row(
        path,
        _PEER_MINUTES,
        Peer("Python stack", peer.wall_s),
        f"TAR ÷ its TAR: {ours / theirs:.3f}",
    )
    for minutes in (90, 900):
        scaled = Peer("Python stack, scaled", peer.wall_s * minutes / _PEER_MINUTES)
        yield _row(simulate(path, minutes), minutes, scaled)


def _row(path, minutes, peer, note=""):
    return measure(
        *("eeg", f"{minutes} min", path),
        call=(lambda _: intraop.eeg_metrics(path)) if minutes <= 90 else None,
        output=".csv",
        peer=peer,
        note=note,
    )
