"""The documents that a question names: by a file's whole name, or by words of it, as in "the Halvorsen offer"."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import PurePosixPath

from csks_text.words import Span, Word, stems, words

_MOST = 4  # A name that more documents share names none.
_KINDS = stems("file pdf doc docx spreadsheet sheet workbook deck slides attachment")
_BETWEEN_WORDS = re.compile(r"[_.]|(?<=[a-z])(?=[A-Z])")
_LEADING = re.compile(r"(?:\b(?:in|of|from|according to) )?(?:\bthe )?[\"'“`]?\Z", re.IGNORECASE)


@dataclass(frozen=True)
class NamedDocuments:
    ids: tuple[int, ...] = ()
    rest: str = ""  # the question without their name
    stems: frozenset[str] = frozenset()  # of the name, as the question has it
    exact: bool = False  # It is a file's whole name.

    def is_sibling(self, name: str) -> bool:
        """Whether this is another of their kind, as "berg-offer.pdf" is."""
        return not self.stems.isdisjoint(own := name_stems(name)) and not self.stems <= own


class DocumentNames:
    """A collection's."""

    def __init__(self, paths: Mapping[int, str]) -> None:
        self._paths = paths
        self._by_file, self._by_stem = defaultdict[str, set[int]](set), defaultdict[str, set[int]](set)
        for id_, path in paths.items():
            self._by_file[PurePosixPath(path).name.casefold()].add(id_)
            for stem in name_stems(path):
                self._by_stem[stem].add(id_)

    def in_question(self, question: str, allowed: Callable[[int], bool]) -> NamedDocuments:
        found = self._by_whole_name(question) or self._by_words(question)
        if not found or not 0 < len(ids := sorted(filter(allowed, found[0]))) <= _MOST:
            return NamedDocuments(rest=question)
        _, (start, end), exact = found
        rest = f"{_LEADING.sub('', question[:start])}{question[end:].lstrip('”`')}"
        return NamedDocuments(tuple(ids), " ".join(rest.split()), frozenset(name_stems(question[start:end])), exact)

    def _by_whole_name(self, question: str) -> tuple[set[int], Span, bool] | None:
        """A name may hold spaces, and a folder before it tells two files of one name apart."""
        for end in (found.end() for found in re.finditer(r"\w\.\w{1,8}\b", question)):
            for start in (found.start() for found in re.finditer(r"(?<![\w.-])\S", question[:end])):
                if ids := self._by_file.get(question[start:end].casefold()):
                    begin = start - len(re.split(r"[^\w./-]", question[:start])[-1])
                    within = {
                        one for one in ids if self._paths[one].casefold().endswith(question[begin:end].casefold())
                    }
                    return within or ids, (begin, end), True
        return None

    def _by_words(self, question: str) -> tuple[set[int], Span, bool] | None:
        """The longest run of two or more of a name's words, or one before a word such as "file"."""
        found: list[tuple[int, set[int], Span]] = []
        for telling, group in groupby(words(question), lambda word: word.tells or word.plain == "document"):
            run: list[Word] = [*group][:20] if telling else []
            for first, start in enumerate(run):
                ids = self._by_stem.get(start.stem, set())
                for count, word in enumerate(run[first + 1 :], 2):
                    is_kind = word.stem in _KINDS or word.plain == "document"
                    if not (ids := ids if is_kind else ids & self._by_stem.get(word.stem, set())):
                        break
                    found.append((count, ids, (start.start, word.end)))
        _, ids, span = max(found, key=lambda one: one[0], default=(0, set(), (0, 0)))
        return (ids, span, False) if ids else None


def name_stems(path: str) -> set[str]:
    name = re.sub(r"\.[a-zA-Z]\w{0,7}\Z", "", PurePosixPath(path).name)
    return stems(_BETWEEN_WORDS.sub(" ", name)) - _KINDS
