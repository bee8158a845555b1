"""Markdown, with its front matter and GitHub's tables, strike-outs, footnotes and formulas."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from html import escape
from itertools import islice
from typing import Any

import yaml
from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin

from retrieval.readers.decoding import decode
from retrieval.readers.html.page import html_content
from retrieval.sections import Content, check_sections

_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(.{0,20000}?)\n(?:\1|\.\.\.)[ \t]*(?:\n|$)", re.DOTALL)
_MAX_FIELDS = 100
_TAGS = (
    "a abbr b blockquote br caption center cite code dd del details div dl dt em figcaption figure font h[1-6] hr i "
    "ins kbd li mark ol p picture pre s samp small source span strike strong sub summary sup table tbody td tfoot th "
    "thead tr tt u ul var math semantics annotation m[ion] mrow mfrac msqrt mroot msub msup msubsup mtext"
)
# Any other "<" is the writer's own, as in List<String> or <your name>, and stays text.
_NOT_MARKUP = re.compile(rf"<(?!!--|/?(?:{'|'.join(_TAGS.split())})(?:\s|/?>)|img\s[^<>]*\b(?:alt=|src=[\"']))", re.I)


def read_markdown(data: bytes) -> Content:
    fields, text = _front_matter(decode(data).replace("\r\n", "\n").replace("\r", "\n").replace("\0", ""))
    check_sections(sum(1 for _ in re.finditer(r"^(?:#{1,6} |\|)", text, re.MULTILINE)))
    content = html_content(_parser().render(text))
    return replace(content, title=fields.get("title", ""), fields=fields)


def _front_matter(text: str) -> tuple[dict[str, str], str]:
    """Every value is kept as it was typed: version 1.10 is not 1.1."""
    if found := _FRONT_MATTER.match(text):
        with suppress(yaml.YAMLError, tomllib.TOMLDecodeError, RecursionError):
            is_toml = found[1] == "+++"
            matter = tomllib.loads(found[2], parse_float=str) if is_toml else yaml.load(found[2], yaml.BaseLoader)
            if isinstance(matter, dict):
                return dict(islice(_fields(matter), _MAX_FIELDS)), text[found.end() :]
    return {}, text


def _fields(matter: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in matter.items():
        if isinstance(value, dict):
            yield from () if prefix else _fields(value, f"{key}.")
        elif values := [
            one for one in (value if isinstance(value, list) else [value]) if not isinstance(one, dict | list)
        ]:
            shown = (str(one).lower() if isinstance(one, bool) else str(one) for one in values)
            if text := " ".join(", ".join(shown).split()):
                yield f"{prefix}{key}".strip().lower(), text


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    parser.use(footnote_plugin, inline=False, move_to_end=False, always_match_refs=True)
    parser.use(dollarmath_plugin, allow_labels=False, allow_space=False, allow_digits=False, double_inline=True)
    rules = {
        "html_block": lambda token: _NOT_MARKUP.sub("&lt;", token.content),
        "html_inline": lambda token: _NOT_MARKUP.sub("&lt;", token.content),
        "table_open": lambda _: "<table data-markdown>",
        "math_inline": lambda token: escape(f"${token.content}$"),
        "math_inline_double": lambda token: escape(f"$${token.content}$$"),
        "math_block": lambda token: f"<p>{escape(f'$${token.content}$$')}</p>",
        "footnote_ref": lambda token: escape(f"[{token.meta['label']}]"),
        "footnote_reference_open": lambda _: "",
        "footnote_reference_close": lambda _: "",
    }
    for name, rule in rules.items():

        def render(_: Any, tokens: Sequence[Token], index: int, *__: Any, rule: Any = rule) -> str:
            return str(rule(tokens[index]))

        parser.add_render_rule(name, render)
    parser.core.ruler.after("block", "footnote_labels", _label_footnotes)
    return parser


def _label_footnotes(state: Any) -> None:
    """A footnote stays where it was typed, and starts with its label."""
    label = ""
    for token in state.tokens:
        if token.type == "footnote_reference_open":
            label = token.meta["label"]
        elif label and token.type == "inline":
            token.content, label = f"\\[{label}\\] {token.content}", ""
