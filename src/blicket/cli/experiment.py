"""`blicket experiment`: run the picture-book experiments and export their trials."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from blicket.cli.console import Out, Seed, say, warn

app = typer.Typer(help="Run the papers' experiments on a tablet.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="A name from `list`, or your variant's TOML file.")]
StoreFile = Annotated[Path, typer.Option(help="The file that holds the collected trials.")]
STORE = Path("blicket-trials.sqlite")


@app.command("list")
def list_experiments() -> None:
    """List the bundled experiments."""
    from blicket.designs import DESIGNS

    for design in DESIGNS.values():
        who = "ages {} to {}".format(*design.ages) if design.ages else "adults"
        say(f"{design.name:<23}{who:<13}{design.title}")


@app.command()
def serve(
    name: Name,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    lan: Annotated[
        bool, typer.Option("--lan", help="Let tablets on the local network in, by a secret link.")
    ] = False,
    store: StoreFile = STORE,
    seed: Seed = 0,
    speed: Annotated[int, typer.Option(min=1, max=200, help="Preview this many times faster.")] = 1,
) -> None:
    """Serve an experiment, saving every trial as it happens."""
    from blicket.designs import load_design
    from blicket.errors import listing
    from blicket.experiment import server
    from blicket.experiment.media import Media
    from blicket.experiment.sessions import Sessions
    from blicket.experiment.store import Store

    design = load_design(name)
    media = Media(design)
    if media.unused:
        warn(
            f"These pictures match no name in the design: {listing(p.name for p in media.unused)}."
        )
    trials = Store(store, create=True)
    sessions = Sessions(design, media, trials, seed, speed)

    def announce(links: list[str]) -> None:
        say(f"Serving {design.name}, and saving to {trials.path.resolve()}. Press Ctrl-C to stop.")
        _show(links)
        if not lan:
            say("Only this computer can open that. For a tablet, add --lan.")

    with suppress(KeyboardInterrupt):
        server.serve(sessions, port=port, lan=lan, announce=announce)


@app.command()
def resume(
    name: Name,
    participant: Annotated[str, typer.Argument(help="The participant's ID.")],
    store: StoreFile = STORE,
) -> None:
    """Show a link that continues a session on another tablet."""
    from blicket.designs import load_design
    from blicket.experiment.links import resume_links
    from blicket.experiment.store import Store

    _show(resume_links(Store(store), load_design(name).name, participant))


@app.command()
def data(
    out: Out,
    store: StoreFile = STORE,
    exclude: Annotated[
        bool, typer.Option("--exclude", help="Apply the papers' exclusion rules.")
    ] = False,
    experiment: Annotated[
        list[str] | None, typer.Option(help="Export only this experiment. Repeatable.")
    ] = None,
) -> None:
    """Export the collected trials as CSV files that `fit` reads."""
    from blicket.experiment.export import export

    result = export(store, out, exclude=exclude, experiments=experiment or ())
    for file, table in result.tables.items():
        say(f"{out / file}: {len(table)} rows")
    if exclude:
        for row in result.tables["excluded.csv"].itertuples():
            say(f"Excluded {row.id} from {row.experiment}: {row.reason}.")
    for note in result.notes:
        warn(note)


@app.command()
def lines(name: Name) -> None:
    """List an experiment's recordings: each file's name and text."""
    from blicket.designs import load_design
    from blicket.experiment.lines import spoken_lines

    for clip, text in sorted(spoken_lines(load_design(name)).items()):
        say(f"{clip}\t{text}")


@app.command()
def jspsych(
    name: Name,
    out: Out,
    participants: Annotated[int, typer.Option(min=1, max=5000, help="How many scripts.")] = 100,
    seed: Seed = 0,
) -> None:
    """Write an experiment as a jsPsych 8 plugin, with its media."""
    from blicket.designs import load_design
    from blicket.experiment.bundle import write_bundle

    write_bundle(load_design(name), out, participants, seed)
    say(f"Wrote the plugin and {participants} scripts to {out}.")


def _show(links: list[str]) -> None:
    from blicket.experiment.links import qr_code

    for link in links:
        say(link)
        for row in qr_code(link).splitlines():
            say(typer.style(row, fg="bright_white", bg="black"))
