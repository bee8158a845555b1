"""An answer's citations as HTML: its marks, the quotes in its passages, and the documents that disagree."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby, pairwise, starmap

from csks_core.answering.answers import Answer
from csks_core.verifying.findings import Citation, Quote
from csks_core.web.markup import Markup, join, table, tag
from csks_core.workspace.answering.replies import Reply, why_unsupported
from csks_core.workspace.corpus.fields import as_typed

Runs = Sequence[tuple[str, bool]]  # a text in pieces, each with whether the other answer lacks it


def cited(reply: Reply, answer: Answer, runs: Runs) -> Markup:
    """Each sentence with its marks. A mark's label is drawn by the style, so a copy of the answer is clean."""
    parts, done = list[str](), 0
    for (start, end), group in groupby(answer.citations, lambda one: (one.start, one.end)):
        own = list(group)
        sentence = tag("span", *_between(runs, start, end), cls="" if own[0].supported else own[0].status)
        marks = (_unsupported(reply, one, answer) if one.passage is None else _mark(reply, one) for one in own)
        parts += [*_between(runs, done, start), sentence, *marks]
        done = end
    return join(*parts, *_between(runs, done, len(answer.text)))


def quoted(reply: Reply, position: int) -> Markup:
    """A passage's text, cut wherever a quote begins or ends, so that any of them can be highlighted.

    What compression left out is dimmed.
    """
    columns = [reply.steered, reply.unsteered, *(answer for _, answer in reply.sweep)]
    quotes: list[Quote] = [*reply.steered.disagreement, *(one for column in columns for one in column.citations)]
    text = reply.steered.passages[position].text
    read = reply.steered.read[position] or ((0, len(text)),)
    edges = {edge for one in quotes if one.passage == position for edge in (one.quote_start, one.quote_end)}

    def piece(start: int, end: int) -> Markup:
        left_out = not any(first <= start < last for first, last in read)
        return tag("span", text[start:end], cls="left-out" if left_out else "", data_at=start)

    return join(*starmap(piece, pairwise(sorted({0, *edges, *chain(*read), len(text)}))))


def legend(reply: Reply) -> Markup:
    if not (reply.steered.citations or reply.unsteered.citations):
        return join()
    keys = [tag("span", "Dotted words", cls="unsupported"), " have none."]
    if any(one.contradicted for answer in (reply.steered, reply.unsteered) for one in answer.citations):
        keys += [" A passage contradicts ", tag("span", "words with a wavy line", cls="contradicted"), "."]
    return tag("p", "A number opens the words that support a sentence. ", *keys, cls="hint")


def disagreement(reply: Reply) -> Markup:
    rows = [
        [
            join(
                tag("b", one.answer),
                _mark(reply, one),
                " ",
                tag("span", "preferred", cls="chip added") if one.preferred else "",
            ),
            reply.place(one),
            f"{one.trust:g}",
            ", ".join(as_typed(one.fields.items())),
        ]
        for one in reply.steered.disagreement
    ]
    return table(["Answer", "Document", "Trust", "Fields"], rows, "claims") if rows else join()


def _mark(reply: Reply, quote: Quote) -> Markup:
    number = reply.shown().index(quote.passage or 0) + 1
    where = {"data_passage": number - 1, "data_start": quote.quote_start, "data_end": quote.quote_end}
    about = f"{reply.place(quote)}: {quote.quote[:300]}"
    status = quote.status if isinstance(quote, Citation) and not quote.supported else ""
    label = {"contradicted": f"contradicted by {number}", "unchecked": f"{number}, unchecked"}.get(status, number)
    name = f"Open passage {number}{status and f' ({status})'}"
    return tag("button", cls=f"cite {status}".strip(), data_label=label, aria_label=name, title=about, **where)


def _unsupported(reply: Reply, citation: Citation, answer: Answer) -> Markup:
    if answer is reply.closed_book:
        return join()  # All of it is from memory, as its title says.
    why = why_unsupported(citation)
    return tag("span", cls="uncited", data_label="unsupported", role="note", aria_label=why, title=why)


def _between(runs: Runs, start: int, end: int) -> Iterator[str]:
    at = 0
    for text, changed in runs:
        if piece := text[max(start - at, 0) : max(end - at, 0)]:
            yield tag("mark", piece) if changed else piece
        at += len(text)
