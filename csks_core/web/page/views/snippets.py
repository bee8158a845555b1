"""The Python and the curl command that give an answer again."""

import json
import shlex
from typing import Any

import gradio as gr

from csks_core.steering.prompts import DEFAULT_SYSTEM
from csks_core.web.api.model_names import MODEL
from csks_core.web.roles import user_of
from csks_core.web.server.access import API
from csks_core.workspace.answering.replies import Reply


class Snippets:
    def __init__(self) -> None:
        with gr.Accordion("This answer in your own code", open=False, elem_classes="snippets"):
            self.outputs = [code_box("Python, with the library", "python"), code_box("curl, with this server", "shell")]

    def of(self, reply: Reply, request: gr.Request) -> list[str]:
        return [python(reply), curl(reply, api_url(request), bool(user_of(request).name))]


def code_box(label: str, language: Any) -> gr.Code:
    return gr.Code(
        label=label, language=language, interactive=False, wrap_lines=True, show_line_numbers=False, buttons=["copy"]
    )


def api_url(request: gr.Request) -> str:
    """As this browser reaches it. The gate has checked that the origin is the server's own."""
    return f"{request.headers.get('origin') or 'http://' + request.headers['host']}{API}"


def python(reply: Reply) -> str:
    question = reply.question
    options = _options(reply) | {"max_new_tokens": question.max_new_tokens, "history": list(question.history) or None}
    options["json_schema"] = question.json_schema
    options["system"] = None if question.system == DEFAULT_SYSTEM else question.system
    models = "".join(f"\n    {name}={value!r}," for name, value in sorted(reply.loaded_with.items())) + "\n"
    return "\n".join(
        [
            f"from csks_core import {'Passage, ' if question.grounded else ''}Steerer\n",
            f"steerer = Steerer.load({models})",
            "passages = [",
            *(f"    {_passage(one)}," for one in _documents(reply)),
            "]",
            f"answer = steerer.answer(\n    {question.text!r},\n    passages,",
            *(f"    {name}={value!r}," for name, value in options.items() if value is not None),
            ")\nprint(answer.text)",
        ]
    )


def curl(reply: Reply, url: str, needs_key: bool) -> str:
    question = reply.question
    said = [("system", question.system)]
    said += [pair for turn in question.history for pair in zip(("user", "assistant"), turn, strict=True)]
    messages = [{"role": role, "content": text} for role, text in [*said, ("user", question.text)]]
    fields: dict[str, Any] = {"model": MODEL, "messages": messages, "documents": _documents(reply)}
    fields |= _options(reply) | {"max_tokens": question.max_new_tokens}
    if question.json_schema is not None:
        schema = {"name": "answer", "schema": question.json_schema}
        fields |= {"response_format": {"type": "json_schema", "json_schema": schema}, "grounded": False}
    body = ",\n".join(f'  "{name}": {json.dumps(value)}' for name, value in fields.items() if value is not None)
    headers = ["-H 'Content-Type: application/json'", *(['-H "Authorization: Bearer $API_KEY"'] if needs_key else [])]
    quoted = shlex.quote(f"{{\n{body}\n}}")
    return " \\\n  ".join([f"curl {shlex.quote(f'{url}/chat/completions')}", *headers, f"--data-raw {quoted}"])


def _options(reply: Reply) -> dict[str, Any]:
    """With the α that was used, and not the way in which it was chosen, which may choose another tomorrow."""
    question = reply.question
    sampling = {name: getattr(question, name) for name in ("temperature", "top_p", "seed") if question.temperature}
    rare = ("top_k", "min_p", "frequency_penalty", "presence_penalty", "stop")
    sampling |= {name: getattr(question, name) for name in rare if getattr(question, name)}
    thinking = {name: getattr(question, name) for name in ("thinking", "max_thinking_tokens") if question.thinking}
    grounded = {name: getattr(question, name) for name in ("grounded", "decline", "min_support") if question.grounded}
    compress = {"compress": True} if any(reply.steered.read) else {}
    return {"alpha": reply.steered.alpha, "method": question.method, **sampling, **thinking, **grounded, **compress}


def _documents(reply: Reply) -> list[Any]:
    """A grounded answer also depends on where its passages are from."""
    if not reply.question.grounded:
        return [hit.text for hit in reply.used()]
    named = (
        {name: getattr(one, name) for name in ("text", "trust", "document", "fields")}
        for one in reply.steered.passages_with("used")
    )
    return [{name: value for name, value in own.items() if value not in ("", {})} for own in named]


def _passage(document: str | dict[str, Any]) -> str:
    if isinstance(document, str):
        return repr(document)
    return f"Passage({', '.join(f'{name}={value!r}' for name, value in document.items())})"
