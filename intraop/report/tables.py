"""Result tables for spreadsheets, Markdown and LaTeX. Users' text stays text in each."""

import datetime
import io
import math
import re
from collections.abc import Mapping

import pandas as pd

_WRAPPED = 45  # characters
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's \\, a bracket or a star would be read as its argument
    "*": "{*}",
    "µ": r"\textmu{}",
    "²": r"\textsuperscript{2}",
} | {mark: f"\\{mark}" for mark in "&%$#_{}"}


def shown(table: pd.DataFrame) -> pd.DataFrame:
    """The table as text, rounded for reading."""
    return pd.DataFrame({name: [_cell(name, x) for x in table[name]] for name in table}, dtype=str)


def _cell(column: str, value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return " ".join(str(value).split())
    if column == "p" or column.startswith("p_"):
        return "<0.0001" if value < 1e-4 else f"{value:.4f}"
    if column == "offset_s":
        return f"{value:.3f}"
    return f"{value:.0f}" if math.isfinite(value) and abs(value) >= 1000 else f"{value:.4g}"


def to_markdown(table: pd.DataFrame) -> str:
    def line(cells: list[str]) -> str:
        escaped = (re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", cell) for cell in cells)
        return f"| {' | '.join(escaped)} |\n"

    rule = ["---:" if numeric else "---" for numeric in numeric_columns(table)]
    return "".join(map(line, [list(table), rule, *shown(table).to_numpy().tolist()]))


def to_latex(table: pd.DataFrame, caption: str = "") -> str:
    """A longtable with booktabs rules."""

    def line(cells: list[str]) -> str:
        return " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in cells) + " \\\\\n"

    text = shown(table)
    widths = [max(map(len, text[name]), default=0) for name in text]
    alignment = "".join(
        "r" if numeric else "p{6cm}" if width > _WRAPPED else "l"
        for numeric, width in zip(numeric_columns(table), widths, strict=True)
    )
    title = f"\\caption{{{caption.translate(str.maketrans(_LATEX))}}} \\\\\n" if caption else ""
    return (
        "% Needs \\usepackage{booktabs,longtable}, and most tables a landscape page.\n"
        "{\\footnotesize\\setlength{\\tabcolsep}{4pt}\n"
        f"\\begin{{longtable}}{{{alignment}}}\n{title}\\toprule\n{line(list(table))}\\midrule\n"
        f"\\endhead\n{''.join(map(line, text.to_numpy().tolist()))}"
        "\\bottomrule\n\\end{longtable}}\n"
    )


def to_xlsx(tables: Mapping[str, pd.DataFrame]) -> bytes:
    """One sheet per table, unrounded."""
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
    from openpyxl.utils import get_column_letter

    book = Workbook(write_only=True)
    book.properties.creator = "intraop"
    book.properties.created = datetime.datetime(2000, 1, 1)
    for name, table in tables.items():
        sheet = book.create_sheet(name)
        sheet.freeze_panes = "A2"
        for place, column in enumerate(table, start=1):
            texts = [column, *(cell for cell in table[column].head(200) if isinstance(cell, str))]
            width = min(max(10, *map(len, texts)), _WRAPPED) + 2
            sheet.column_dimensions[get_column_letter(place)].width = width
        for row in [list(table), *table.astype(object).to_numpy().tolist()]:
            cells = [None if pd.isna(value) else value for value in row]
            for place, value in enumerate(cells):
                if isinstance(value, str) or value in (math.inf, -math.inf):
                    cells[place] = text = WriteOnlyCell(
                        sheet, ILLEGAL_CHARACTERS_RE.sub(" ", str(value))
                    )
                    text.data_type = "s"  # or "=1+1" would be stored as a formula
            sheet.append(cells)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def numeric_columns(table: pd.DataFrame) -> list[bool]:
    return [table[name].dtype.kind in "iuf" for name in table]
