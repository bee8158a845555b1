"""What a tab is built from."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import gradio as gr

from csks_core.web.page.widgets.drafts import Drafts
from csks_core.workspace.workspace import Workspace

if TYPE_CHECKING:
    from csks_core.web.page.tabs.ask.tab import AskTab


@dataclass(frozen=True)
class Shared:
    workspace: Workspace
    tabs: gr.Tabs
    ask: "AskTab"
    drafts: Drafts
    entry: gr.State  # of the history, that is open in its tab


class Tab(Protocol):
    """One whose `tab` starts hidden is shown to admins."""

    tab: gr.Tab
