"""`csks serve`."""

from typing import Annotated

import typer

from csks_core.cli.options import Backend, Home, Pair, Profile, Target, offering_small_target
from csks_core.cli.terminal import say


def serve(
    host: Annotated[str | None, typer.Option(help="Any but loopback needs accounts. [default: 127.0.0.1]")] = None,
    port: Annotated[int | None, typer.Option(help="0 picks a free one. [default: 7860]")] = None,
    profile: Profile = None,
    target: Target = None,
    pair: Pair = None,
    backend: Backend = None,
    home: Home = None,
) -> None:
    """Load the models and serve the web app and the API."""
    from csks_core.web.server import run_server

    offering_small_target(
        lambda workspace: run_server(workspace, lambda line: say(line, err=True)),
        home,
        host=host,
        port=port,
        profile=profile,
        target=target,
        pair=pair,
        backend=backend,
    )
