"""Builds HTML in which every string is text, unless it was itself built here."""

import html
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, Literal

import gradio as gr

from csks_core.errors import message_of
from csks_core.workspace import USER_ERRORS

# For an event whose outputs show their own progress, or need none.
QUIET: dict[str, Any] = {"show_progress": "hidden"}
# For one that reads a list whose choices change. Gradio would refuse a value that was sent just before they did.
UNCHECKED: dict[str, Any] = {**QUIET, "preprocess": False}

# Gradio's HTML component is a template, so its delimiters are escaped too.
_TEMPLATE_MARKS = {ord(mark): f"&#{ord(mark)};" for mark in "{}$`@"}

_ON_CLICK = """element.addEventListener("click", (event) => {
  const data = event.target.closest("[data-action]:not(input)")?.dataset;
  if (data && (!data.confirm || confirm(data.confirm))) {
    trigger("click", { action: data.action, subject: JSON.parse(data.subject) });
  }
});
element.addEventListener("change", ({ target }) => {
  const { action, subject } = target.dataset;
  if (!action) return;
  if (!target.reportValidity()) return void (target.value = target.defaultValue);
  for (const twin of target.parentElement.querySelectorAll(`[data-action=${action}]`)) twin.value = target.value;
  const chosen = { action, subject: JSON.parse(subject), value: target.value };
  clearTimeout(target.resting); // Each press of an arrow key is a change.
  target.resting = setTimeout(() => trigger("submit", chosen), target.type === "range" ? 350 : 0);
});"""


class Markup(str):
    """HTML that is safe as it is."""


def escape(text: str) -> Markup:
    return text if isinstance(text, Markup) else Markup(html.escape(text).translate(_TEMPLATE_MARKS))


def join(*children: str) -> Markup:
    return Markup("".join(map(escape, children)))


def tag(name: str, /, *children: str, cls: str = "", **attributes: object) -> Markup:
    named = {"class": cls or None, **{key.replace("_", "-"): value for key, value in attributes.items()}}
    written = "".join(f' {key}="{escape(str(value))}"' for key, value in named.items() if value is not None)
    return Markup(f"<{name}{written}>" + ("" if name == "input" else f"{join(*children)}</{name}>"))


def notice(text: str, kind: str = "info") -> Markup:
    return tag("p", text, cls=f"notice {kind}", role="alert" if kind == "error" else None)


def empty(title: str, hint: str) -> Markup:
    return tag("div", tag("strong", title), tag("p", hint), cls="empty")


def progress(label: str, share: float | None) -> Markup:
    bar = tag("progress", value=None if share is None else round(share, 3), aria_label=label)
    return tag("div", tag("span", label), bar, cls="working")


def moment(when: datetime, only: Literal["date", "time"] | None = None) -> Markup:
    """`static/page.js` shows it in the browser's own time zone."""
    in_utc = f"{when.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    return tag("local-time", in_utc, data_only=only, datetime=when.isoformat(timespec="seconds"))


def table(header: Iterable[str], rows: Iterable[Iterable[str]], cls: str = "") -> Markup:
    head = tag("thead", tag("tr", *(tag("th", cell, scope="col") for cell in header)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", head, body), cls=f"table {cls}")


def clickable(elem_id: str | None = None, elem_classes: str = "") -> gr.HTML:
    """HTML whose `click` comes only from what has `acting`'s attributes, with its `action` and its `subject`.

    An input that has them gives a `submit` instead, with its `value` too. Gradio's own `change` is any redrawing.
    """
    return gr.HTML(elem_id=elem_id, js_on_load=_ON_CLICK, elem_classes=["slot", *elem_classes.split()])


def acting(name: str, subject: object) -> dict[str, Any]:
    return {"data_action": name, "data_subject": json.dumps(subject)}


def action(label: str, name: str, subject: object, confirm: str | None = None, disabled: bool = False) -> Markup:
    off = "" if disabled else None
    return tag("button", label, cls="action", data_confirm=confirm, disabled=off, **acting(name, subject))


def download(label: str, path: str) -> Markup:
    """Without `download` the browser would begin to leave the page, which ends its work."""
    return tag("a", label, cls="action", href=path, download="")


def toast(text: str) -> None:
    gr.Success(escape(text), duration=3, title="Done")


@contextmanager
def errors_as_toasts() -> Iterator[None]:
    try:
        yield
    except USER_ERRORS as error:
        raise gr.Error(escape(message_of(error)), print_exception=False) from error
