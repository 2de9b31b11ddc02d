"""The report as one HTML page that needs no network and runs no script."""

import base64
from collections.abc import Mapping, Sequence
from itertools import repeat

import jinja2

from intraop.datamodel.results import Results
from intraop.report.blocks import Drawing, Listing, Section
from intraop.report.quality_grid import quality_grid
from intraop.report.tables import numeric_columns, shown

MAX_ROWS = 400


def report_page(
    results: Results, sections: Sequence[Section], figures: Mapping[tuple[str, ...], bytes]
) -> str:
    """`figures` holds each drawing's SVG by name."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("intraop.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests |= {
        "drawing": lambda block: isinstance(block, Drawing),
        "listing": lambda block: isinstance(block, Listing),
    }
    return environment.get_template("report.html").render(
        results=results,
        sections=sections,
        figures={name: base64.b64encode(svg).decode() for name, svg in figures.items()},
        grid=quality_grid(results),
        table_parts=_table_parts,
        max_rows=MAX_ROWS,
    )


def _table_parts(listing: Listing) -> tuple[list[tuple[str, bool]], list[tuple[bool, list[str]]]]:
    """The headers with whether each is numeric, and the rows with whether each is marked."""
    table = listing.table.head(MAX_ROWS)
    text = shown(table)
    kept = [name for name in text if (text[name] != "").any()]
    marked = table["p_holm"] < 0.05 if "p_holm" in table else listing.marked or repeat(False)
    headers = list(zip(kept, numeric_columns(table[kept]), strict=True))
    return headers, list(zip(marked, text[kept].to_numpy().tolist(), strict=False))
