"""How fast each format is read, beside what users would run instead."""

import struct

import mne
import numpy as np
import pandas as pd
import pyxdf

from intraop.io import read_eeg, read_gaze
from intraop.simulate.eyes import simulate_eyes
from intraop.simulate.glasses import write_glasses2
from speed.gaze import parse_lines
from speed.row import Peer, measure, row, seconds

LABELS = mne.channels.make_standard_montage("biosemi64").ch_names
RATE_HZ = 500


def rows(scratch, kept):
    for part in (gaze_rows, eeg_rows):
        for minutes in (5, 90):
            yield from part(scratch, minutes)


def write_pro_lab(samples, path):
    """With 40 columns that are not read, and a gyroscope and an accelerometer row per sample."""
    eyes = pd.DataFrame(
        {
            "Recording timestamp [μs]": (samples.time_s * 1e6).astype(int),
            "Sensor": "Eye Tracker",
            "Gaze point X [MCS px]": (samples.x * 1920).round().astype("Int64"),
            "Gaze point Y [MCS px]": (samples.y * 1080).round().astype("Int64"),
            "Pupil diameter left [mm]": samples.pupil_left_mm.round(3),
        }
    )
    motion = [eyes.iloc[:, :1].assign(Sensor=name) for name in ("Gyroscope", "Accelerometer")]
    rows = pd.concat([eyes, *motion]).sort_index(kind="stable")
    header, *lines = rows.to_csv(sep="\t", index=False).splitlines()
    with path.open("w", encoding="utf-8") as file:
        print(header, *(f"Other {n}" for n in range(40)), sep="\t", file=file)
        file.writelines(line + "\ttext" * 40 + "\n" for line in lines)


def gaze_rows(folder, minutes):
    gaze = simulate_eyes(60 * minutes, seed=minutes).gaze
    write_glasses2(gaze, folder / "g2")
    write_pro_lab(gaze.samples, folder / "lab.tsv")
    gaze.samples.round(6).to_csv(folder / "plain.csv", index=False)
    for name, path, *peer in [
        ("Glasses 2", folder / "g2", "`json.loads`", parse_lines),
        ("Pro Lab", folder / "lab.tsv", "`read_csv`", lambda path: pd.read_csv(path, sep="\t")),
        ("plain table", folder / "plain.csv", "`read_csv`", pd.read_csv),
    ]:
        yield measure(
            *("gaze", f"{name}, {minutes} min", path),
            call=lambda _, path=path: read_gaze(path),
            output=".csv",
            peer=Peer.timed(*peer, path),
        )


def write_eeg(folder, minutes):
    second = np.random.default_rng(0).normal(0, 200, (RATE_HZ, len(LABELS))).astype("<i2")
    (folder / "a.eeg").write_bytes(second.tobytes() * 60 * minutes)
    (folder / "a.vhdr").write_text(
        "Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\nDataFile=a.eeg\n"
        "DataFormat=BINARY\nDataOrientation=MULTIPLEXED\nNumberOfChannels=64\n"
        "SamplingInterval=2000\n[Binary Infos]\nBinaryFormat=INT_16\n[Channel Infos]\n"
        + "".join(f"Ch{n}={name},,0.1,uV\n" for n, name in enumerate(LABELS, 1))
    )
    fields = [(8, 0), (160, "X"), (16, "01.01.2509.00.00"), (52, 256 * 65), (8, 60 * minutes)]
    fields += [(8, 1), (4, 64), *((16, name) for name in LABELS)]
    ranges = [(8, value) for value in (-3200, 3200, -32000, 32000)]
    for field in [(80, ""), (8, "uV"), *ranges, (80, ""), (8, RATE_HZ), (32, "")]:
        fields += [field] * 64
    header = "".join(str(value).ljust(size) for size, value in fields).encode()
    (folder / "a.edf").write_bytes(header + second.T.tobytes() * 60 * minutes)
    channels = "".join(f"<channel><label>{name}</label></channel>" for name in LABELS)
    stream = (
        "<info><name>a</name><type>EEG</type><channel_count>64</channel_count>"
        "<nominal_srate>500</nominal_srate><channel_format>float32</channel_format>"
        f"<desc><channels>{channels}</channels></desc></info>"
    )
    samples = np.zeros(RATE_HZ, [("width", "u1"), ("stamp", "<f8"), ("values", "<f4", 64)])
    samples["width"], samples["values"] = 8, second / 10
    with (folder / "a.xdf").open("wb") as file:
        file.write(b"XDF:" + struct.pack("<BIHI", 4, len(stream) + 6, 2, 1) + stream.encode())
        for start_s in range(60 * minutes):
            samples["stamp"] = start_s + np.arange(RATE_HZ) / RATE_HZ
            file.write(struct.pack("<BIHIBI", 4, samples.nbytes + 11, 3, 1, 4, RATE_HZ))
            file.write(samples.tobytes())


def every_sample(raw):
    for first in range(0, raw.n_times, 30_000):
        raw.get_data(start=first, stop=min(first + 30_000, raw.n_times))


def eeg_rows(folder, minutes):
    write_eeg(folder, minutes)

    def with_mne(path):
        every_sample(mne.io.read_raw(path, verbose="error"))

    for name, path, *peer in [
        ("BrainVision", folder / "a.vhdr", "MNE", with_mne),
        ("EDF", folder / "a.edf", "MNE", with_mne),
        ("XDF", folder / "a.xdf", "pyxdf", pyxdf.load_xdf),
    ]:
        read_s = seconds(lambda path: every_sample(read_eeg(path).raw), path)
        yield row("Read EEG", f"{name}, {minutes} min", read_s, peer=Peer.timed(*peer, path))
