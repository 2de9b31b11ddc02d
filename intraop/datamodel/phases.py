"""The phases of one operation."""

from dataclasses import dataclass

import pandas as pd

from intraop.datamodel.errors import InputError
from intraop.datamodel.intervals import Intervals


@dataclass(frozen=True)
class Phases:
    """Stretches that do not overlap, in the time of the device that they were marked on."""

    rows: pd.DataFrame
    """`row, phase, start_s, end_s` in time order. `row` is the stretch's place in its source."""
    notes: tuple[str, ...] = ()
    """What the reader did that the user should know. Shareable."""

    @property
    def intervals(self) -> dict[str, Intervals]:
        """Each phase's time, in order of first start."""
        return {
            str(phase): Intervals(rows[["start_s", "end_s"]].to_numpy())
            for phase, rows in self.rows.groupby("phase", sort=False)
        }

    def require_within(self, recorded: Intervals) -> None:
        """Refuse every row that lies wholly outside `recorded`, given in the phases' own time."""
        span = "nothing was recorded"
        if len(recorded):
            span = f"they span {recorded.starts_s[0]:g} to {recorded.ends_s[-1]:g} s"
        faults = [
            f"row {row}: phase '{phase}' ({start_s:g} to {end_s:g} s) lies outside every "
            f"recording: {span}. Check its times, and whose clock they are on."
            for row, phase, start_s, end_s in self.rows.itertuples(index=False)
            if not len(recorded & Intervals([(start_s, end_s)]))
        ]
        if faults:
            raise InputError("\n  ".join(faults))
