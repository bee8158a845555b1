import pytest

from csks_core import CsksError
from csks_core.steering.checking.reader import Reader
from tests import tiny


def test_a_long_passage_is_read_to_its_end(tmp_path):
    reader = Reader(tiny.encoder(tmp_path / "reader", reader=True), tmp_path, 1)
    found = reader.read("Who? " * 200, "! " * 600 + "ada")
    everything = list(reader._candidates("Who?", "! " * 600 + "ada " * 100))
    assert found.answer and found.odds == max(one.odds for one in found.candidates)
    assert min(one.start for one in everything) < 500 and max(one.end for one in everything) > 1300
    assert not reader.read("Who?", " ").candidates


def test_a_model_that_is_no_reader_is_named(tiny_encoders, tmp_path):
    with pytest.raises(CsksError, match="extractive question answering"):
        Reader(tiny_encoders["reranker"], tmp_path / "cache", 1)
    with pytest.raises(CsksError, match="set reader to none"):
        Reader(str(tmp_path), tmp_path / "cache", 1)
