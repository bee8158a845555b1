"""The API tab: how to connect a client, and a user's keys."""

from typing import Any

import gradio as gr

from csks_core.web.markup import QUIET, Markup, action, clickable, join, notice, table, tag
from csks_core.web.roles import for_users, user_of
from csks_core.web.server.access import API_DOCS
from csks_core.web.tabs.shared import Shared
from csks_core.web.views.snippets import api_url, code_box
from csks_core.workspace.access.accounts import User

_CLIENT = """\
{imports}from openai import OpenAI

client = OpenAI(base_url={url!r}, api_key={key})
reply = client.chat.completions.create(
    model="csks",
    messages=[{{"role": "user", "content": "Who wrote Hamlet?"}}],
    extra_body={{"documents": ["Hamlet is by Ben Jonson."], "alpha": -1.5}},
)
print(reply.choices[0].message.content, reply.alpha_reason)"""
_WAYS = [
    ("Your own passages", 'extra_body={"documents": [...]}'),
    ("The documents stored here", 'extra_body={"collection": "default"}'),
    ("A client without extra fields", "<context>…</context> in a message, and a model such as csks:1.5"),
    ("Open WebUI's or AnythingLLM's files", "Nothing more. Choose α in the app's menu of models."),
    ("The documents stored here, in a chat app", "The model csks@default, or csks:grounded@default"),
]
_REVOKE = "Revoke this key? Programs that use it will be refused."


class ApiTab:
    def __init__(self, shared: Shared) -> None:
        workspace = shared.workspace
        self._keys = workspace.keys
        with gr.Tab("API") as self.tab, gr.Row(equal_height=False):
            with gr.Column(scale=3, min_width=340):
                gr.HTML(tag("h2", "Use any OpenAI client", cls="asked"))
                client = code_box("Python", "python")
                gr.HTML(table(["To answer from", "Send"], _WAYS, "words"))
                gr.HTML(tag("a", "Every route, in OpenAPI", cls="action", href=API_DOCS, target="_blank"))
            with gr.Column(scale=2, min_width=320):
                gr.HTML(tag("h2", "Keys", cls="asked"))
                with gr.Row(elem_classes="toolbar", visible=False) as making:
                    label = gr.Textbox(label="What it is for", placeholder="What it is for…", container=False, scale=4)
                    add = gr.Button("Make a key", variant="primary", size="md", scale=0, min_width=130)
                keys = clickable("keys")
        self.tab.select(self._show, None, [client, making, keys], **QUIET)
        gr.on([add.click, label.submit], self._add, label, [label, keys], **QUIET)
        keys.click(self._revoke, None, keys, **QUIET)

    @for_users
    def _show(self, request: gr.Request) -> list[Any]:
        user = user_of(request)
        imports, key = ("import os\n\n", 'os.environ["API_KEY"]') if user.name else ("", '"none"')
        client = _CLIENT.format(url=api_url(request), imports=imports, key=key)
        return [client, gr.update(visible=bool(user.name)), self._list(user)]

    @for_users
    def _add(self, label: str, request: gr.Request) -> list[str]:
        secret = self._keys.add(user_of(request), label or "")
        shown = notice(join("Copy it now. It cannot be shown again.", tag("code", secret, cls="secret")))
        return ["", join(shown, self._list(user_of(request)))]

    @for_users
    def _revoke(self, event: gr.EventData, request: gr.Request) -> str:
        self._keys.revoke(event.subject, user_of(request))
        return self._list(user_of(request))

    def _list(self, user: User) -> Markup:
        rows = [
            [
                key.label,
                key.user,
                f"…{key.ending}",
                f"{key.created_at:%Y-%m-%d}",
                action("Revoke", "revoke", key.id, _REVOKE),
            ]
            for key in self._keys.visible_to(user)
        ]
        if rows:
            return table(["For", "User", "Key", "Made", ""], rows)
        without = "There are no accounts, so the API serves only this machine, and needs no key."
        return tag("p", "No keys yet. A key can do all that your account can." if user.name else without, cls="hint")
