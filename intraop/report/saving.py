"""Figures as files, with no date or other trace of the run inside."""

import io
import warnings
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

_NO_DATE: dict[str, dict[str, None]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def figure_bytes(figure: Figure, kind: str = "svg") -> bytes:
    """The same figure always gives the same bytes. Text stays text, so that it can be edited."""
    file = io.BytesIO()
    style = {"svg.hashsalt": "intraop", "svg.fonttype": "none", "pdf.fonttype": 42}
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        # The viewer's fonts draw SVG text, so a glyph that ours lack does no harm.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(file, format=kind, dpi=150, metadata=_NO_DATE.get(kind))
    return file.getvalue()


def save_figure(figure: Figure, path: Path | str) -> None:
    """Write SVG, PDF or PNG, as the suffix says."""
    path = Path(path)
    content = figure_bytes(figure, path.suffix.lstrip(".").lower())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
