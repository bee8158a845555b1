"""Whether the passages retire a name that an answer uses. A changelog has the old name as well as the new one."""

import re
from collections.abc import Sequence

from csks_core.verifying.evidence import AnalysedPassage, Window
from csks_core.verifying.judge import Judge

_PROBED = 3  # names of one sentence
_AROUND = 100  # characters
_CHANGE = "Something was renamed, removed or replaced."


def standing(
    judge: Judge, names: Sequence[str], said: str, sources: Sequence[AnalysedPassage]
) -> tuple[bool, Window | None]:
    """Whether the names may be used, and if one surely may not, the words that retire it.

    A name that stands beside a change must be one that the passage recommends. `said` may speak of it as an old one.
    """
    for name in list(dict.fromkeys(name.rpartition(".")[2] for name in names))[:_PROBED]:
        spelled = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
        having = (one for source in sources for one in source.windows if spelled.search(one.text))
        if not (window := min(having, key=lambda one: len(one.text), default=None)):
            continue
        premise = window.source.premise(*window.source.around(*window.span, _AROUND), frozenset())
        if judge.judge(premise, _CHANGE).entailment < 0.5:
            continue
        retired = _is_retired(judge, window.text, name)
        if (retired or judge.judge(premise, f"Use `{name}`.").entailment < 0.5) and not _is_retired(judge, said, name):
            return False, window if retired else None
    return True, None


def _is_retired(judge: Judge, text: str, name: str) -> bool:
    if judge.judge(text, f"`{name}` is an old name.").entailment < 0.5:
        return False
    return judge.judge(text, f"The current name is `{name}`.").contradiction >= 0.8
