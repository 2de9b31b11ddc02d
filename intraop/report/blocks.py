"""The report as data: sections of tables and figures."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Drawing:
    """A figure yet to be drawn, so that an unchanged one need not be drawn again."""

    name: tuple[str, ...]
    """What kind of figure it is, then the labels that tell it from others of its kind."""
    caption: str
    function: Callable[..., Figure | None]
    arguments: tuple[object, ...]
    options: dict[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Listing:
    caption: str
    table: pd.DataFrame
    folded: bool = False
    marked: tuple[bool, ...] = ()
    """The rows to stress. By default, those whose `p_holm` is below 0.05."""
    footnote: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    blocks: list["Block"] = field(default_factory=list)
    folded: bool = False

    def drawings(self) -> list[Drawing]:
        own = [block for block in self.blocks if isinstance(block, Drawing)]
        inner = [block for block in self.blocks if isinstance(block, Section)]
        return own + [drawing for section in inner for drawing in section.drawings()]


Block = Drawing | Listing | Section
