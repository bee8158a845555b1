"""Sets a stacked fraction on its line, as 3/4."""

from bisect import bisect

from retrieval.readers.equations import fraction
from retrieval.readers.pdf.geometry import Line, Rule, Word

_LONGEST_BAR = 200  # points
_MAX_BARS = 300


def with_fractions(words: list[Word], rules: list[Rule]) -> list[Word]:
    """A bar is just as wide as what stands over or under it, and has text beside it. An underline has none."""
    bars = [rule for rule in rules if rule.end - rule.start < _LONGEST_BAR]
    if not bars or len(bars) > _MAX_BARS:
        return words
    downwards = sorted(words, key=lambda word: word.baseline)
    baselines = [word.baseline for word in downwards]
    replaced: dict[int, Word | None] = {}
    for bar in bars:
        near = downwards[bisect(baselines, bar.at - 20) : bisect(baselines, bar.at + 24)]
        within = [w for w in near if bar.start - 1 < w.left and w.right < bar.end + 2 and id(w) not in replaced]
        above = [word for word in within if 0 < bar.at - word.baseline < word.size]
        below = [word for word in within if 0.6 * word.size < word.baseline - bar.at < 1.4 * word.size]
        beside = [
            word
            for word in near
            if 0.1 * word.size < word.baseline - bar.at < 0.5 * word.size
            and -1 < max(bar.start - word.right, word.left - bar.end) < word.size
        ]
        if above and below and beside:
            top, bottom = Line(above), Line(below)
            if bar.end - bar.start < max(top.right - top.left, bottom.right - bottom.left) + top.size:
                text = f"({fraction(top.text, bottom.text)})"
                whole = Word(text, bar.start, bar.end, beside[0].baseline, beside[0].size, order=above[0].order)
                replaced |= dict.fromkeys(map(id, above + below)) | {id(above[0]): whole}
    return [kept for word in words if (kept := replaced.get(id(word), word))]
