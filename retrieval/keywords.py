"""A collection's keyword index, in tantivy. It holds passages' ids and terms, not their text."""

from collections.abc import Iterable
from pathlib import Path

import tantivy

from retrieval.entries import Entry, Within
from retrieval.terms import terms


class Keywords:
    """In a folder, or without one in memory."""

    def __init__(self, folder: Path | None) -> None:
        schema = tantivy.SchemaBuilder()
        schema.add_integer_field("id", stored=True, indexed=True)
        schema.add_integer_field("source", indexed=True)
        schema.add_integer_field("document", indexed=True)
        schema.add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
        self._schema = schema.build()
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        self._index = tantivy.Index(self._schema, str(folder) if folder else None)
        self._index.config_reader("manual")

    def count(self) -> int:
        return self._index.searcher().num_docs

    def ids(self) -> set[int]:
        return set(self._found(tantivy.Query.all_query(), self.count() or 1))

    def update(self, added: Iterable[tuple[Entry, str]], removed: Iterable[int]) -> None:
        """Add passages, each with its text. It is safe to repeat."""
        writer = self._index.writer(32_000_000, 1)
        for id_ in removed:
            writer.delete_documents_by_term("id", id_)
        for entry, text in added:
            writer.delete_documents_by_term("id", entry.id)
            writer.add_document(tantivy.Document(**entry._asdict(), terms=" ".join(terms(text))))
        writer.commit()
        writer.wait_merging_threads()
        self._index.reload()

    def matching(self, query: str, count: int, within: Within | None) -> dict[int, float]:
        """Ids with their BM25 score, best first. The query is built from terms, so no text in it is syntax."""
        wanted = [tantivy.Query.term_query(self._schema, "terms", term, "freq") for term in sorted(set(terms(query)))]
        return self._found(self._within(wanted, within), count)

    def near(self, word: str, mistakes: int, count: int, within: Within | None) -> list[int]:
        """Ids of passages with a word so many mistakes from this one, or none if any passage has the word itself."""
        own = terms(word)
        if len(own) != 1 or self.matching(word, 1, within):
            return []
        # A typo near its end gives a word another stem, so the stems of its beginnings are looked for too.
        starts = {term for end in range(max(len(word) - 5, 4), len(word)) for term in terms(word[:end])}
        alike = [tantivy.Query.fuzzy_term_query(self._schema, "terms", own[0], one) for one in range(1, mistakes + 1)]
        alike += [tantivy.Query.term_query(self._schema, "terms", term, "freq") for term in sorted(starts)]
        return [id_ for query in alike for id_ in self._found(self._within([query], within), count)]

    def _within(self, wanted: list[tantivy.Query], within: Within | None) -> tantivy.Query:
        search = tantivy.Query.boolean_query([(tantivy.Occur.Should, term) for term in wanted])
        if not within:
            return search
        only = tantivy.Query.term_set_query(self._schema, within.field, list(within.ids))
        both = (search, tantivy.Query.const_score_query(only, 0.0))
        return tantivy.Query.boolean_query([(tantivy.Occur.Must, one) for one in both])

    def _found(self, query: tantivy.Query, count: int) -> dict[int, float]:
        searcher = self._index.searcher()
        hits = searcher.search(query, count, count=False).hits
        return {searcher.doc(address)["id"][0]: score for score, address in hits}
