"""`csks serve`, `csks worker` and `csks mcp`."""

import signal
import time
from contextlib import suppress
from typing import Annotated

import typer

from csks_core.cli.options import Backend, Home, Pair, Profile, Target, offering_small_target, open_workspace
from csks_core.cli.terminal import say
from csks_core.workspace.access.users import OWNER


def serve(
    host: Annotated[str | None, typer.Option(help="Any but loopback needs accounts. [default: 127.0.0.1]")] = None,
    port: Annotated[int | None, typer.Option(help="0 picks a free one. [default: 7860]")] = None,
    jobs: Annotated[bool | None, typer.Option("--jobs/--no-jobs", help="Run jobs here too. [default: jobs]")] = None,
    profile: Profile = None,
    target: Target = None,
    pair: Pair = None,
    backend: Backend = None,
    home: Home = None,
) -> None:
    """Load the models and serve the web app and the API."""
    from csks_core.web.startup import run_server

    offering_small_target(
        lambda workspace: run_server(workspace, lambda line: say(line, err=True)),
        home,
        host=host,
        port=port,
        run_jobs=jobs,
        profile=profile,
        target=target,
        pair=pair,
        backend=backend,
    )


def worker(home: Home = None) -> None:
    """Run jobs until stopped. With PostgreSQL, any number may, on any machines."""
    from csks_core.workspace.upkeep.keeping_up import keeping_up

    workspace = open_workspace(home)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    tending, watching = workspace.jobs.supervisor.tending(), workspace.syncs.keeping_watch()
    with suppress(KeyboardInterrupt), tending, watching, keeping_up(workspace, answers=False):
        say(
            f"Taking jobs from {workspace.home.database.name}. Ctrl-C stops; its jobs then go to the next worker.", True
        )
        while True:
            time.sleep(3600)


def mcp(home: Home = None) -> None:
    """Serve search, ask and check to an agent, by the Model Context Protocol on standard input and output."""
    from csks_core.web.agents import tools

    tools(open_workspace(home), OWNER).run()
