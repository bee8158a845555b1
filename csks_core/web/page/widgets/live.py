"""Keeps a part of the page true to the workspace, whichever page or process changes it.

A handler only changes the workspace. What the page shows of it is drawn by one function, given to `live`.
"""

import hashlib
import inspect
import json
from collections.abc import Callable, Sequence
from typing import Any

import gradio as gr

from csks_core.web.markup import UNCHECKED
from csks_core.workspace.changes import Topic


def live(
    draw: Callable[..., Sequence[Any]],
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    topics: Sequence[Topic],
    on: Sequence[Any] = (),
) -> None:
    """Draw when the present tab or accordion comes into view, when a topic changes while it is, and `on` these events.

    `draw` takes the inputs' values, and the `request` if it names one. While its inputs stay the same, an output is
    sent only if it differs from the last one, so a reader keeps their place and a form keeps what is being typed.
    """
    watching = f"csksWatch(element, {json.dumps(list(topics))}, () => trigger('input'))"
    drawn = gr.HTML("", html_template="", js_on_load=watching, elem_classes="watcher")  # It holds the outputs' digests.
    wants_request = "request" in inspect.signature(draw).parameters

    def redraw(request: gr.Request, *values: Any) -> list[Any]:
        *given, before = values
        shown = draw(*given, request=request) if wants_request else draw(*given)
        digests = [_digest(number, given, one) for number, one in enumerate(shown)]
        news = (gr.skip() if digest in (before or "") else one for one, digest in zip(shown, digests, strict=True))
        return [*news, " ".join(digests)]

    redraw.__dict__.update(draw.__dict__)  # its role
    redraw.__qualname__ = draw.__qualname__
    gr.on([drawn.input, *on], redraw, [*inputs, drawn], [*outputs, drawn], trigger_mode="always_last", **UNCHECKED)


def clear_on(triggers: Sequence[Any], slot: gr.HTML) -> None:
    """A notice goes when its cause may have, as when a form is changed or its tab is opened again. Progress stays."""
    gr.on(list(triggers), None, slot, slot, js="""(html) => html?.includes('class="working"') ? html : ''""")


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode(errors="replace")).hexdigest()[:16]
