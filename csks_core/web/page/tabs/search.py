"""The Search tab: retrieval alone, with its scores."""

from typing import get_args

import gradio as gr

from csks_core.errors import message_of
from csks_core.web.markup import empty, join, notice, tag
from csks_core.web.page.shared import Shared
from csks_core.web.page.views import replies
from csks_core.web.page.widgets.scope import Scope
from csks_core.web.roles import for_users, user_of
from csks_core.workspace import USER_ERRORS
from csks_core.workspace.corpus.fields import parse_fields
from csks_core.workspace.corpus.ranker import SearchMode
from csks_core.workspace.corpus.search import Query

_WELCOME = empty(
    "See what a question would find",
    "Dense and keyword search are fused, then reranked. Only relevant passages reach the model.",
)
_NONE_RELEVANT = "No passage is relevant, so the model would answer from memory. These came nearest."


class SearchTab:
    def __init__(self, shared: Shared) -> None:
        workspace = shared.workspace
        self._workspace = workspace
        with gr.Tab("Search") as self.tab, gr.Row(equal_height=False):
            with gr.Column(scale=7, min_width=340):
                with gr.Row(elem_classes="toolbar"):
                    text = gr.Textbox(label="Query", placeholder="A question, name or part number…", container=False)
                    search = gr.Button("Search", variant="primary", scale=0, min_width=100, elem_id="search")
                results = gr.HTML(_WELCOME, elem_id="results")
            with gr.Column(scale=2, min_width=290):
                scope = Scope(workspace)
                k = gr.Slider(1, 30, 8, step=1, label="Passages", buttons=[])
                mode = gr.Radio(list(get_args(SearchMode)), value=Query.mode, label="Ranking")
        inputs = [text, k, *scope.lists, mode]
        # The results follow the controls beside them, and what was done to the documents in another tab.
        again = [self.tab.select, k.release, mode.input, *(one.change for one in scope.lists)]
        asking = [search.click, text.submit, *again]
        gr.on(asking, self._search, inputs, results, trigger_mode="always_last", show_progress="minimal")
        shared.drafts.keep("Search", *inputs)

    @for_users
    def _search(
        self,
        text: str,
        k: int,
        collection: str,
        sources: list[str] | None,
        where: list[str] | None,
        mode: SearchMode,
        request: gr.Request,
    ) -> str:
        if not (text or "").strip():
            return _WELCOME
        try:
            hits = self._workspace.search_of(user_of(request))(
                Query(text, k, collection, tuple(sources or ()), mode=mode, where=parse_fields(where))
            )
        except USER_ERRORS as error:
            return notice(message_of(error), "error")
        cards = [replies.passage(hit, "" if hit.relevant else "not relevant", all_scores=True) for hit in hits]
        if not cards:
            return empty("No passage matches", "Try other words, or other sources.")
        return join("" if hits[0].relevant else tag("p", _NONE_RELEVANT, cls="hint section"), *cards)
