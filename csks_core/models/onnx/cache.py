"""The KV caches of a graph's sequences.

A graph reads a cache in place, from one of a few slots, and sequences in different slots share a pass. A sequence is a
list of spans, and a fork shares its parent's. Sequences that differ only in their answers can take turns in one slot,
where only the spans that differ are copied out and in. While the budget allows, they get a slot each instead.
"""

import math
import mmap
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakSet, ref

import numpy as np
from numpy.typing import NDArray

SLOTS = 4
# Windows counts all of an allocation against its limit, written or not. So there a slot starts small, and grows.
COMMITS_AT_ONCE = sys.platform == "win32"

_FIRST_POSITIONS = 64
_RESTING_AFTER = 4  # calls without a slot, after which its sequence is taken to have finished
_SLACK = 128  # positions that are not worth giving back


class Shape(NamedTuple):
    """A slot's buffer is [caches, heads, positions, head size], with from `least` to `capacity` positions."""

    caches: int
    heads: int
    head_size: int
    least: int
    capacity: int
    dtype: type[np.floating]


@dataclass(eq=False)
class Span:
    """The cache of positions start to stop. It is in some slots, or `saved`, or both."""

    start: int
    stop: int
    saved: NDArray[np.floating] | None = None


@dataclass(eq=False)
class GraphSequence:
    spans: list[Span] = field(default_factory=list)

    @property
    def length(self) -> int:
        return self.spans[-1].stop if self.spans else 0


class Slot:
    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self.buffer = _buffer(shape, max(_FIRST_POSITIONS, shape.least) if COMMITS_AT_ONCE else shape.capacity)
        self.held: list[ref[Span]] = []
        self.written = 0  # the positions that take memory
        self.rested = _RESTING_AFTER

    def reserve(self, positions: int) -> None:
        """This may replace the buffer."""
        if positions > (size := self.buffer.shape[2]):
            old, self.buffer = self.buffer, _buffer(self._shape, max(positions, size * 3 // 2))
            self.buffer[:, :, : self.written] = old[:, :, : self.written]

    def live(self, first: int = 0) -> list[Span]:
        return [span for reference in self.held[first:] if (span := reference())]

    def shared(self, sequence: GraphSequence) -> int:
        """How many of the sequence's first spans it holds."""
        pairs = list(zip(sequence.spans, self.held, strict=False))
        return next((index for index, (span, held) in enumerate(pairs) if held() is not span), len(pairs))

    def cost(self, sequence: GraphSequence) -> int:
        """How many positions are copied, in and out, to load the sequence."""
        shared = self.shared(sequence)
        return sum(span.stop - span.start for span in sequence.spans[shared:] + self.live(shared))

    def holds_most_of(self, sequence: GraphSequence) -> bool:
        return 2 * GraphSequence(sequence.spans[: self.shared(sequence)]).length > sequence.length

    def resting(self) -> bool:
        return self.rested >= _RESTING_AFTER or not self.live()

    def hold(self, span: Span, cache: NDArray[np.floating] | None = None) -> None:
        """Without a cache, the graph has written it."""
        if cache is not None:
            self.reserve(span.stop)
            self.buffer[:, :, span.start : span.stop] = cache
        self.held.append(ref(span))
        self.written = max(self.written, span.stop)


class Slots:
    def __init__(self, shape: Shape, budget: int) -> None:
        """Beyond `budget` positions in all, only what the sequences need is held."""
        self.all = [Slot(shape) for _ in range(SLOTS)]
        self._shape, self._budget, self._saved = shape, budget, WeakSet[Span]()

    def positions(self) -> int:
        """How many take memory."""
        return sum(slot.written for slot in self.all) + sum(span.stop - span.start for span in list(self._saved))

    def queues(self, sequences: Sequence[GraphSequence]) -> dict[Slot, list[int]]:
        """For each slot, the numbers of the sequences that are to take it in turn."""
        if self.positions() > self._budget:
            self.all = list(map(self._trimmed, self.all))
        queues: dict[Slot, list[int]] = {slot: [] for slot in self.all}
        for number, sequence in enumerate(sequences):
            queues[_cheapest(self.all, sequence)].append(number)
        room = self._budget - self.positions()
        while longest := max(queues.values(), key=len):
            sequence, shorter = (
                sequences[longest[-1]],
                [slot for slot in self.all if len(queues[slot]) + 1 < len(longest)],
            )
            free = [slot for slot in shorter if not queues[slot] and slot.resting()]
            roomy = [slot for slot in free if sequence.length - slot.written <= max(room, 0)]
            if not (fitting := roomy or [slot for slot in shorter if slot.holds_most_of(sequence)]):
                break
            slot = _cheapest(fitting, sequence)
            room -= max(0, sequence.length - slot.written)
            queues[slot].append(longest.pop())
        for slot, queue in queues.items():
            slot.rested = 0 if queue else slot.rested + 1
        return queues

    def load(self, sequence: GraphSequence, slot: Slot) -> None:
        """Make the slot hold the sequence and nothing after it, saving whatever other sequences still need."""
        shared = slot.shared(sequence)
        if leaving := slot.live(shared):
            elsewhere = {span for other in self.all if other is not slot for span in other.live(shared)}
            for span in (span for span in leaving if span.saved is None and span not in elsewhere):
                self._save(span, self._read(span))
        del slot.held[shared:]
        for span in sequence.spans[shared:]:
            slot.hold(span, self._read(span))

    def grow(self, sequence: GraphSequence, slot: Slot, tokens: int) -> None:
        """Record that the graph has written more positions of the sequence that is loaded in the slot."""
        sequence.spans.append(Span(sequence.length, sequence.length + tokens))
        slot.hold(sequence.spans[-1])

    def crop(self, sequence: GraphSequence, length: int) -> None:
        cut = [span for span in sequence.spans if span.start < length < span.stop]
        sequence.spans = [span for span in sequence.spans if span.stop <= length]
        sequence.spans += [self._save(Span(s.start, length), self._read(s)[:, :, : length - s.start]) for s in cut]

    def _save(self, span: Span, cache: NDArray[np.floating]) -> Span:
        span.saved = cache.copy()
        self._saved.add(span)
        return span

    def _read(self, span: Span) -> NDArray[np.floating]:
        if span.saved is not None:
            return span.saved
        return next(slot for slot in self.all if span in slot.live()).buffer[:, :, span.start : span.stop]

    def _trimmed(self, slot: Slot) -> Slot:
        """A new slot with the same spans, where that gives back most of its memory."""
        live = slot.live()
        if slot.written <= 2 * (live[-1].stop if live else 0) + _SLACK:
            return slot
        trimmed = Slot(self._shape)
        for span in live:
            trimmed.hold(span, slot.buffer[:, :, span.start : span.stop])
        return trimmed


def _buffer(shape: Shape, positions: int) -> NDArray[np.floating]:
    sizes = (shape.caches, shape.heads, min(positions, shape.capacity), shape.head_size)
    if COMMITS_AT_ONCE:
        return np.zeros(sizes, shape.dtype)
    # Pages take memory only once written. Huge pages would make the first token take nearly all of it.
    memory = mmap.mmap(-1, np.dtype(shape.dtype).itemsize * math.prod(sizes), access=mmap.ACCESS_COPY)
    if hasattr(mmap, "MADV_NOHUGEPAGE"):
        memory.madvise(mmap.MADV_NOHUGEPAGE)
    return np.frombuffer(memory, shape.dtype).reshape(sizes)


def _cheapest(slots: Sequence[Slot], sequence: GraphSequence) -> Slot:
    return min(slots, key=lambda slot: slot.cost(sequence))
