"""ELAN's .eaf files."""

import math
from pathlib import Path
from xml.etree import ElementTree

from intraop.datamodel.errors import InputError
from intraop.io.limits import check_size
from intraop.io.phases.stretches import Stretch, chosen_tier


def read_elan(path: Path, tier: str | None) -> tuple[list[Stretch], list[str]]:
    """One tier's annotations, in the time of the master video. Rows count the annotations."""
    check_size(path)
    try:
        document = ElementTree.parse(path).getroot()
        slots_ms = {
            slot.get("TIME_SLOT_ID"): float(slot.get("TIME_VALUE", "nan"))
            for slot in document.iter("TIME_SLOT")
        }
        master = document.find("HEADER/MEDIA_DESCRIPTOR")
        origin_ms = 0.0 if master is None else float(master.get("TIME_ORIGIN", "0"))
    except (ElementTree.ParseError, ValueError, LookupError):
        raise InputError("this is not a readable ELAN file. Save it again from ELAN.") from None
    tiers = {
        element.get("TIER_ID", ""): annotations
        for element in document.iter("TIER")
        if (annotations := element.findall("ANNOTATION/*"))
        if tier or annotations[0].tag == "ALIGNABLE_ANNOTATION"
    }
    by_id = {one.get("ANNOTATION_ID"): one for one in document.iter("ALIGNABLE_ANNOTATION")}
    stretches = []
    for row, annotation in enumerate(tiers.get(chosen_tier(tiers, tier, "tier"), []), 1):
        timed = annotation
        if parent := annotation.get("ANNOTATION_REF"):
            timed = by_id.get(parent, annotation)
        start_s, end_s = (
            (slots_ms.get(timed.get(f"TIME_SLOT_REF{n}", ""), math.nan) + origin_ms) / 1000
            for n in (1, 2)
        )
        name = annotation.findtext("ANNOTATION_VALUE", "").strip()
        stretches.append(Stretch(row, name, start_s, end_s))
    note = f"ELAN's time origin of {origin_ms / 1000:g} s was added, to give times in its video."
    return stretches, [note] if origin_ms else []
