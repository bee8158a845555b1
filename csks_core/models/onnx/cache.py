"""The attention caches of a graph's rows.

A graph reads a cache in place, from one of two slots that lie side by side, so two rows can share a pass. A row is a
list of spans, and a fork shares its parent's. Rows that differ only in their answers take turns in one slot: only
the spans that differ are copied out and in, so a long prompt is held once however many answers follow it.
"""

import math
import mmap
import weakref
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

SLOTS = 2


@dataclass(eq=False)
class Span:
    """The cache of positions start to stop. It is in a slot, or `saved`, or both."""

    start: int
    stop: int
    saved: NDArray[np.float32] | None = None


@dataclass(eq=False)
class GraphRow:
    spans: list[Span] = field(default_factory=list)

    @property
    def length(self) -> int:
        return self.spans[-1].stop if self.spans else 0


class Slots:
    def __init__(self, caches: int, heads: int, capacity: int, head_size: int) -> None:
        shape = (caches, SLOTS, heads, capacity, head_size)
        # Pages take memory only once written. Huge pages would make the first token take nearly all of it.
        memory = mmap.mmap(-1, 4 * math.prod(shape), access=mmap.ACCESS_COPY)
        if hasattr(mmap, "MADV_NOHUGEPAGE"):
            memory.madvise(mmap.MADV_NOHUGEPAGE)
        self.buffer = np.frombuffer(memory, np.float32).reshape(shape)
        self._held: list[list[weakref.ref[Span]]] = [[] for _ in range(SLOTS)]

    def choose(self, row: GraphRow) -> int:
        """The slot where loading the row copies the fewest positions."""

        def cost(slot: int) -> int:
            shared = self._shared(row, slot)
            return sum(span.stop - span.start for span in row.spans[shared:] + self._live(slot, shared))

        return min(range(SLOTS), key=cost)

    def load(self, row: GraphRow, slot: int) -> None:
        """Make the slot hold the row and nothing after it, saving whatever other rows still need."""
        shared = self._shared(row, slot)
        for span in self._live(slot, shared):
            if span.saved is None:
                span.saved = self._read(span).copy()
        del self._held[slot][shared:]
        for span in row.spans[shared:]:
            self.buffer[:, slot, :, span.start : span.stop] = self._read(span)
            self._held[slot].append(weakref.ref(span))

    def grow(self, row: GraphRow, slot: int, tokens: int) -> None:
        """Record that the graph has written `tokens` more positions of the row that is loaded in the slot."""
        row.spans.append(Span(row.length, row.length + tokens))
        self._held[slot].append(weakref.ref(row.spans[-1]))

    def crop(self, row: GraphRow, length: int) -> None:
        cut = [span for span in row.spans if span.start < length < span.stop]
        row.spans = [span for span in row.spans if span.stop <= length]
        row.spans += [Span(span.start, length, self._read(span)[:, :, : length - span.start].copy()) for span in cut]

    def _read(self, span: Span) -> NDArray[np.float32]:
        if span.saved is not None:
            return span.saved
        slot = next(slot for slot in range(SLOTS) if span in self._live(slot, 0))
        return self.buffer[:, slot, :, span.start : span.stop]

    def _live(self, slot: int, first: int) -> list[Span]:
        return [span for reference in self._held[slot][first:] if (span := reference())]

    def _shared(self, row: GraphRow, slot: int) -> int:
        """How many of the row's first spans the slot already holds."""
        pairs = list(zip(row.spans, self._held[slot], strict=False))
        return next((index for index, (span, held) in enumerate(pairs) if held() is not span), len(pairs))
