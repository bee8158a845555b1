"""The API tab: how to connect a client, and a user's keys."""

import gradio as gr

from csks_core.web.markup import QUIET, Markup, action, clickable, join, moment, table, tag
from csks_core.web.page.shared import Shared
from csks_core.web.page.views.snippets import api_url, code_box
from csks_core.web.page.widgets.live import live
from csks_core.web.roles import for_users, user_of
from csks_core.web.server.access import API_DOCS
from csks_core.workspace.access.users import User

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
_HOW = "Say what a key is for, and press Make a key. Send it as the header "
_NO_ACCOUNTS = (
    "There are no accounts, so the API serves only this machine, and needs no key: give a client any word as one. "
    "Once there are accounts, each user makes their own keys here. Whoever runs the server adds an account with "
)


class ApiTab:
    def __init__(self, shared: Shared) -> None:
        self._keys = shared.workspace.keys
        with gr.Tab("API") as self.tab, gr.Row(equal_height=False):
            with gr.Column(scale=3, min_width=340):
                gr.HTML(tag("h2", "Use any OpenAI client", cls="asked"))
                client = code_box("Python", "python")
                gr.HTML(table(["To answer from", "Send"], _WAYS, "words"))
                gr.HTML(tag("a", "Every route, in OpenAPI", cls="action", href=API_DOCS, target="_blank"))
            with gr.Column(scale=2, min_width=320, elem_id="keying"):
                how = gr.HTML()
                with gr.Row(elem_classes="toolbar", elem_id="making-key"):
                    label = gr.Textbox(label="What it is for", placeholder="What it is for…", container=False, scale=4)
                    add = gr.Button("Make a key", variant="primary", size="md", scale=0, min_width=130)
                made, keys = clickable("new-key"), clickable("keys")
            live(self._show, [], [client, how, keys], ["api_keys", "users"])
        gr.on([add.click, label.submit], self._add, label, [label, made], **QUIET)
        made.click(None, None, made, js="() => ''")
        keys.click(self._revoke, trigger_mode="multiple", **QUIET)

    @for_users
    def _show(self, request: gr.Request) -> list[str]:
        user = user_of(request)
        imports, key = ("import os\n\n", 'os.environ["API_KEY"]') if user.name else ("", '"none"')
        client = _CLIENT.format(url=api_url(request), imports=imports, key=key)
        if user.name:
            how = join(_HOW, tag("code", "Authorization: Bearer KEY"), ". It can do all that your account can.")
        else:
            how = join(_NO_ACCOUNTS, tag("code", "csks users add NAME"), ".")
        told = tag("p", how, cls="hint" if user.name else "hint no-accounts")
        return [client, join(tag("h2", "Keys", cls="asked"), told), self._list(user)]

    @for_users
    def _add(self, label: str, request: gr.Request) -> list[str]:
        """The form is hidden while the key shows, so that no second key takes its place before it is copied."""
        secret = self._keys.add(user_of(request), label or "")
        buttons = tag("div", tag("button", "Copy the key", cls="action copy"), " ", action("Done", "done", None))
        told = "Copy your key now. It cannot be shown again."
        return ["", tag("div", told, tag("code", secret, cls="secret"), buttons, cls="notice", role="status")]

    @for_users
    def _revoke(self, event: gr.EventData, request: gr.Request) -> None:
        self._keys.revoke(event.subject, user_of(request))

    def _list(self, user: User) -> Markup:
        rows = [
            [
                join(
                    key.label or "No label",
                    tag("small", f"{key.user} · " if user.admin else "", moment(key.created_at)),
                ),
                f"…{key.ending}",
                action("Revoke", "revoke", key.id, _REVOKE),
            ]
            for key in self._keys.visible_to(user)
        ]
        return table(["For", "Key", ""], rows, "names") if rows else join()
