"""`intraop survey`."""

from pathlib import Path
from typing import Annotated

import typer

from intraop.cli.console import OutputCsv, check_output, err, out, progress_bar, save, show
from intraop.datamodel.errors import InputError

survey = typer.Typer(help="Ask surgeons which of two framings they prefer.", no_args_is_help=True)

Folder = Annotated[Path, typer.Argument(help="A folder from `intraop survey build`.")]


@survey.command()
def build(
    videos: Annotated[
        Path, typer.Argument(help="A table of `video`, and a column of tracks for each method.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The new folder to make.")],
    compare: Annotated[
        list[str] | None,
        typer.Option(help="Two methods, such as hotspot:original. Repeat it."),
    ] = None,
    clip_s: Annotated[float, typer.Option(help="The length of a clip.")] = 30.0,
    clips_per_video: Annotated[int, typer.Option(help="For each comparison.")] = 3,
    versions: Annotated[int, typer.Option(help="Questionnaires to share the clips among.")] = 3,
    seed: Annotated[int | None, typer.Option(min=0, help="Repeats the order and sides.")] = None,
) -> None:
    """Frame the clips where methods differ most, and make blinded questionnaires of them."""
    from intraop.survey.build import build_survey

    comparisons = []
    for typed in compare or ():
        first, colon, second = typed.partition(":")
        if not colon:
            raise InputError(f"--compare is '{typed}'. Name two methods, as in hotspot:original.")
        comparisons.append((first, second))
    with progress_bar() as progress:
        built = build_survey(
            videos,
            output,
            comparisons,
            clip_s=clip_s,
            clips_per_video=clips_per_video,
            versions=versions,
            seed=seed,
            progress=progress,
        )
    show(built.pairs().groupby(["version", "comparison"]).size().reset_index(name="pairs"))
    err.print(f"Built {output}. Watch its clips for names and faces before you invite anyone.")


@survey.command()
def invite(
    folder: Folder,
    add: Annotated[int, typer.Option(help="Make this many new invitations.")] = 0,
    url: Annotated[
        str, typer.Option(help="The address at which respondents reach the server.")
    ] = "http://127.0.0.1:8000",
) -> None:
    """Make invitations, and list every personal link with its progress."""
    from intraop.survey.store import Survey

    stored = Survey(folder)
    stored.invite(add)
    people = stored.respondents()
    if people.empty:
        raise InputError("nobody is invited yet. Say how many, as in --add 30.")
    for person in people.itertuples():
        state = f"{person.answered} of {person.pairs}" if person.pairs else "not started"
        out.print(f"{person.respondent:>4}  {url.rstrip('/')}/s/{person.token}/  {state}")


@survey.command()
def serve(
    folder: Folder,
    host: Annotated[
        str, typer.Option(help="By default only this computer can connect.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
) -> None:
    """Serve the questionnaire until Ctrl-C. Each answer is stored as it arrives."""
    try:
        from intraop.survey.server import serve as run
    except ModuleNotFoundError as error:
        advice = "Install the extra: pip install '.[survey]'"
        raise InputError(f"serving a survey needs {error.name}. {advice}") from error

    def started(address: str) -> None:
        out.print(f"Serving at {address} until Ctrl-C. `intraop survey invite` lists the links.")
        if not address.startswith(("http://127.", "http://[::1]")):
            err.print("Other computers can connect, unencrypted. Serve footage through HTTPS.")

    run(folder, host, port, started)


@survey.command()
def results(
    source: Annotated[
        Path,
        typer.Argument(
            help="A survey, its database or a table: respondent, comparison, question, preferred."
        ),
    ],
    output: OutputCsv,
    finished_only: Annotated[
        bool, typer.Option("--finished-only", help="Leave out unfinished questionnaires.")
    ] = False,
    votes: Annotated[Path | None, typer.Option(help="Also write each vote to this CSV.")] = None,
) -> None:
    """Preference shares, tests and odds. The figure takes the output's stem."""
    from intraop.report.preferences import preference_figure
    from intraop.report.saving import save_figure
    from intraop.survey.results import preferences, read_votes

    stored = source / "survey.sqlite" if source.is_dir() else source
    check_output(output, stored)
    if votes:
        check_output(votes, stored)
    cast = read_votes(source, finished_only=finished_only)
    table = preferences(cast)
    if votes:
        save(cast, votes)
    save(table, output)
    save_figure(preference_figure(table, cast), output.with_suffix(".svg"))
    show(table)
