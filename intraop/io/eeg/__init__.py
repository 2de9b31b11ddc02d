"""EEG from BrainVision, EDF, BDF, EEGLAB, FIF and XDF files."""

from pathlib import Path

from intraop.datamodel.eeg import Eeg
from intraop.io.eeg.files import eeg_files, header_of
from intraop.io.limits import damaged

__all__ = ["check_eeg", "eeg_files", "read_eeg"]


def read_eeg(path: Path | str, *, accept_truncated: bool = False, stream: str | None = None) -> Eeg:
    """The scalp channels of a recording, with true times. Samples stay on disk, except for XDF.

    `path` is a header, one of its companion files, or a folder holding one recording.
    `accept_truncated` reads a file that is shorter than its header says. `stream` names one of
    several EEG streams in an XDF file.
    """
    from intraop.io.bids.eeg_sidecars import with_sidecars
    from intraop.io.eeg import brainvision, edf, eeglab, fif, xdf
    from intraop.io.eeg.scalp import scalp_eeg

    header = header_of(Path(path))
    with damaged(header, "EEG recording"):
        match header.suffix.lower():
            case ".vhdr":
                source = brainvision.read_brainvision(header, accept_truncated)
            case ".edf" | ".bdf":
                source = edf.read_edf(header, accept_truncated)
            case ".set":
                source = eeglab.read_eeglab(header, accept_truncated)
            case ".xdf":
                source = xdf.read_xdf_eeg(header, stream)
            case _:
                source = fif.read_fif(header, accept_truncated)
        return scalp_eeg(with_sidecars(source, header), header)


def check_eeg(
    path: Path | str, *, accept_truncated: bool = False, stream: str | None = None
) -> Eeg | None:
    """`read_eeg` where that is quick. Of a large XDF file only the headers are checked: None."""
    from intraop.io.eeg.xdf import check_xdf_eeg
    from intraop.io.xdf import QUICK_BYTES

    header = header_of(Path(path))
    if header.suffix.lower() != ".xdf" or header.stat().st_size <= QUICK_BYTES:
        return read_eeg(header, accept_truncated=accept_truncated, stream=stream)
    with damaged(header, "EEG recording"):
        check_xdf_eeg(header, stream)
    return None
