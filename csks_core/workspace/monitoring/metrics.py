"""This process's metrics, for Prometheus. A label is always one of our own words, and never a user's text."""

import time
from collections.abc import Generator
from contextlib import closing

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from csks_core.workspace.answering.history import Via
from csks_core.workspace.answering.replies import Reply

_SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160)
_ALPHAS = (-2, -1.5, -1, -0.5, -0.01, 0, 0.5, 1, 1.5, 2)  # The two around 0 set the unsteered answers apart.


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.requests = self._counter("requests", "HTTP requests.", "method", "route", "status")
        self.queue = Gauge("csks_queue_requests", "The API's requests for answers.", ["state"], registry=self.registry)
        self.queue_seconds = self._histogram("queue_seconds", "A request's wait for its turn.", _SECONDS)
        self._answers = self._counter("answers", "Questions, by how they ended.", "via", "outcome")
        self._errors = self._counter("errors", "Answers that failed, by the error's class.", "error")
        self._first_token = self._histogram("time_to_first_token_seconds", "From a question to any text.", _SECONDS)
        self._seconds = self._histogram("answer_seconds", "From a question to its finished reply.", _SECONDS)
        self._tokens = self._counter("tokens", "Of prompts, and of steered answers.", "kind")
        self._alpha = self._histogram("alpha", "The α of each finished answer.", _ALPHAS)
        self._abstentions = self._counter("abstentions", "Grounded answers that declined.")
        self._low_trust = self._counter("low_trust_answers", "Answers that rest on a low-trust source.")
        conflicts = self._counter("conflicts", "Answers whose passages disagree with memory or each other.", "kind")
        self._with_memory, self._with_documents = conflicts.labels("memory"), conflicts.labels("documents")

    def watch(self, replies: Generator[Reply, None, None], via: Via, began: float) -> Generator[Reply, None, None]:
        """The same replies, counted as they pass."""
        outcome, reply, silent = "stopped", None, True
        try:
            with closing(replies):
                for reply in replies:
                    if silent and (reply.steered.text or reply.steered.thoughts):
                        self._first_token.observe(time.monotonic() - began)
                        silent = False
                    if reply.status == "finished":
                        outcome = "finished"
                        self._finished(reply, time.monotonic() - began)
                    yield reply
        except Exception as error:
            outcome = "failed"
            self._errors.labels(type(error).__name__).inc()
            raise
        finally:
            self._answers.labels(via, outcome).inc()
            if reply:
                self._tokens.labels("prompt").inc(reply.prompt_tokens)
                self._tokens.labels("completion").inc(len(reply.steered.tokens))

    def _finished(self, reply: Reply, seconds: float) -> None:
        self._seconds.observe(seconds)
        self._alpha.observe(reply.steered.alpha)
        self._abstentions.inc(reply.steered.abstained)
        self._low_trust.inc(reply.steered.low_trust)
        self._with_memory.inc(reply.steered.conflict)
        self._with_documents.inc(bool(reply.steered.disagreement))

    def _counter(self, name: str, about: str, *labels: str) -> Counter:
        return Counter(f"csks_{name}", about, labels, registry=self.registry)

    def _histogram(self, name: str, about: str, buckets: tuple[float, ...]) -> Histogram:
        return Histogram(f"csks_{name}", about, buckets=buckets, registry=self.registry)
