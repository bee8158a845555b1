"""Lists in which a new name can be typed."""

from collections.abc import Sequence
from typing import Any

import gradio as gr


def name_list(label: str, value: str | None = None, choices: Sequence[str] = (), **options: Any) -> gr.Dropdown:
    """Enter takes the name as it was typed. Only the arrow keys or a click take a longer one that contains it."""
    listed = list(choices) or ([value] if value else [])
    return gr.Dropdown(listed, value=value, label=label, allow_custom_value=True, elem_classes="name-list", **options)
