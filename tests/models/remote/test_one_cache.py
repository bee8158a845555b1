"""A server that caches one prompt is made to read each as seldom as it can."""

from itertools import groupby
from types import SimpleNamespace

from csks_core.models.language_model import TopLogprobs
from csks_core.models.remote.model import RemoteSequences, Step
from csks_core.models.tokenization.chat_template import Chat

CHATS = {name: Chat((("user", name),), name != "memory") for name in ("context", "reminder", "memory")}


class Server:
    """After the context it counts on from the last token, and after any other prompt it writes 0."""

    streams, capabilities = True, SimpleNamespace(batches=False)

    def __init__(self):
        self.read, self.written = [], 0

    def write_ahead(self, chat, tokens, count):
        self.read.append(name := chat.messages[0][1])
        for number in range(1, count + 1):
            self.written += 1
            token = sum(tokens[-1:]) + number if name == "context" else 0
            yield Step(TopLogprobs({token: 0.0}, -9.0), token)

    def remembered(self, chat, tokens):
        return None

    def remember(self, chat, tokens, told):
        return told

    def at_once(self, sequences):
        return 1


def write(answer, views_at):
    sequences = RemoteSequences(server := Server(), CHATS)
    for place in range(len(answer)):
        for views in (["context"], views_at(place)):
            wanted = {(view, tuple(answer[:place])): len(answer) - place - 1 for view in views}
            while not wanted.keys() <= sequences.log_probs.keys():
                sequences.step(wanted, {})
    return [name for name, _ in groupby(server.read)], server.written


def test_an_answer_that_steering_leaves_alone_reads_the_reminder_once():
    read, _ = write(range(1, 41), lambda place: ["context", "reminder"] if place % 5 == 2 else [])
    assert read == ["context", "reminder"]


def test_little_is_written_ahead_of_an_answer_that_keeps_leaving_the_text():
    _, written = write([100 * place for place in range(1, 61)], lambda _: ["context", "memory"])
    assert written < 60 * 8
