"""The commands that work on a study folder."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from intraop.cli.console import err, out, progress_bar, show

if TYPE_CHECKING:
    from intraop.datamodel.results import Problem

StudyFolder = Annotated[Path, typer.Argument(metavar="STUDY", help="The study's folder.")]
Jobs = Annotated[
    int | None,
    typer.Option(min=1, help="Sessions side by side. Default: one per core, as memory allows."),
]


def demo(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    jobs: Jobs = None,
) -> None:
    """Write a simulated study in the devices' own formats, and run it."""
    from intraop.simulate.demo import write_demo

    with progress_bar() as progress:
        write_demo(folder, jobs=jobs, progress=progress)
    run(folder, jobs)
    out.print(f"The recordings are simulated. What was planted is in {folder / 'truth.md'}")


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The study's folder.")],
    recordings: Annotated[
        Path | None, typer.Option(help="Where the recordings are, if not inside DIR.")
    ] = None,
) -> None:
    """Start a study folder, listing the recordings that it finds."""
    from intraop.study.starting import init_study

    sessions = init_study(folder, recordings)
    if len(sessions):
        show(sessions.loc[:, (sessions != "").any()])
    out.print(
        f"Wrote {len(sessions)} sessions to {folder / 'sessions.csv'}. Check each row, fill in "
        "pair and condition, then run `intraop check`."
    )


def check(folder: StudyFolder) -> None:
    """Find problems in seconds, before a long run."""
    from intraop.study.checking import check_study

    with progress_bar() as progress:
        found = check_study(folder, progress)
    for line in (*_lines("Note", found.notes), *_lines("Problem", found.problems)):
        out.print(line)
    out.print(f"Sessions: {found.sessions}. Problems: {len(found.problems)}.")
    raise typer.Exit(1 if found.problems else 0)


def run(
    folder: StudyFolder,
    jobs: Jobs = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="SESSION", help="Only compute this session, for a later run to use."),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the sessions on this Dask cluster.")
    ] = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Work in one process, and say what is computed.")
    ] = False,
) -> None:
    """Write a study's tables and report. Finished steps are not computed again."""
    from intraop.study.study import Study

    if verbose:
        logging.basicConfig(format="%(message)s")
        logging.getLogger("intraop").setLevel(logging.INFO)
        jobs = 1
    study = Study.load(folder)
    with progress_bar() as progress:
        if only:
            sessions = study.prepare(only, jobs=jobs, scheduler=scheduler, progress=progress)
            problems = [problem for session in sessions for problem in session.problems]
        else:
            results = study.run(jobs=jobs, scheduler=scheduler, progress=progress)
            problems = results.problems
    if only:
        out.print("Run again without --only to write the results.")
    else:
        tests = results.tables["comparisons"]
        # Subscales are not corrected for each other, so they make no headline.
        tests = tests[~tests["metric"].astype(str).str.startswith("surg_tlx_")]
        if len(found := tests[tests["p_holm"] < 0.05]):
            out.print(f"Differences from '{results.reference}' with p_holm below 0.05:")
            show(
                found[["metric", "phase", "condition", "difference", "ci_low", "ci_high", "p_holm"]]
            )
        out.print(f"The report is {folder / 'results' / 'report.html'}")
    for line in _lines("Failed", problems):
        err.print(line)
    if problems:
        raise typer.Exit(1)


def component(
    folder: StudyFolder,
    session: Annotated[str, typer.Argument(help="The session's name.")],
    number: Annotated[int, typer.Argument(help="The component's number in the report.")],
    action: Annotated[Literal["keep", "remove"], typer.Argument(case_sensitive=False)],
) -> None:
    """Keep or remove one of an EEG's independent components in every later run."""
    from intraop.study.study import Study

    path = Study.load(folder)[session].overrule_component(number, action)
    out.print(f"Noted in {path}. Run the study again to apply it.")


def _lines(heading: str, problems: list["Problem"]) -> list[str]:
    """One line for all the sessions that have the same thing wrong."""
    same: dict[tuple[str, str], list[Problem]] = {}
    for problem in problems:
        same.setdefault((problem.stream, problem.message or problem.reason), []).append(problem)
    joined = (
        replace(group[0], session=" ".join(p.session for p in group).strip())
        for group in same.values()
    )
    return [f"{heading}: {problem}" for problem in joined]
