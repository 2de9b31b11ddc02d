"""`intraop compare`."""

from pathlib import Path
from typing import Annotated

import typer

from intraop.cli.console import OutputCsv, check_output, err, save, show
from intraop.datamodel.errors import InputError

_MAX_LISTED = 20


def compare(
    metrics: Annotated[
        Path, typer.Argument(help="A table with pair, condition, phase, metric and value.")
    ],
    reference: Annotated[
        str, typer.Option(help="The condition that is subtracted from each of the others.")
    ],
    output: OutputCsv,
    unpaired: Annotated[
        bool, typer.Option("--unpaired", help="The conditions are independent groups.")
    ] = False,
    exclusions: Annotated[
        Path | None, typer.Option(help="A CSV file for what was left out, and why.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="For tests too large to enumerate.")] = 0,
) -> None:
    """Compare conditions by metric and phase, with permutation tests and Holm's correction."""
    from intraop.io.metrics import read_metrics
    from intraop.stats import comparison

    check_output(output, metrics)
    if exclusions:
        check_output(exclusions, metrics)
        if exclusions.resolve() == output.resolve():
            raise InputError("-o and --exclusions name the same file. Rename one.", output)
    table = read_metrics(metrics)
    try:
        result = comparison.compare(table, reference, paired=not unpaired, seed=seed)
    except InputError as error:
        raise InputError(error.reason, metrics) from None
    if result.table.empty:
        reason = f"no metric is under both '{reference}' and another condition. Check the table."
        raise InputError(reason, metrics)
    sizes = ["n_condition", "n_reference", "d"] if unpaired else ["n_pairs", "dz"]
    tests = ["difference", "ci_low", "ci_high", "p", "p_holm"]
    show(result.table[["metric", "phase", "condition", *sizes, *tests]])
    save(result.table, output)
    if exclusions:
        save(result.exclusions, exclusions)
        return
    for *place, reason in result.exclusions.head(_MAX_LISTED).to_numpy():
        err.print(f"{', '.join(filter(None, place))}: {reason}")
    if (unlisted := len(result.exclusions) - _MAX_LISTED) > 0:
        err.print(f"... and {unlisted} more. Add --exclusions FILE to get them all.")
