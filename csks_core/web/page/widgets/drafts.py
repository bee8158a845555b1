"""What a user has typed outlives a reload of the page, a restart of the server, and signing in again.

The browser keeps it, in the tab's session storage, for one account. `static/session.js` does the storing.
"""

import json
from typing import Any

import gradio as gr
from gradio.events import Dependency

from csks_core.web.markup import QUIET


class Drafts:
    def __init__(self) -> None:
        self._widgets: dict[str, Any] = {}

    def keep(self, place: str, *widgets: Any) -> None:
        """For widgets that the user fills in. One that shows a saved value is drawn from the workspace instead.

        Each is known by its place and its label, which an upgrade leaves as they are.
        """
        self._widgets |= {f"{place}/{widget.label}": widget for widget in widgets}

    def restore_after(self, greeting: Dependency, account: gr.Textbox) -> Dependency:
        """`greeting` puts the user's name into `account`."""
        names, widgets = json.dumps(list(self._widgets)), list(self._widgets.values())
        save = f"(...values) => csksDrafts.save({names}, values)"
        gr.on([widget.change for widget in widgets], None, widgets, js=save, trigger_mode="multiple", **QUIET)
        restore = f"(account) => csksDrafts.restore({names}, account)"
        restored: Dependency = greeting.then(None, account, widgets, js=restore, **QUIET)
        return restored
