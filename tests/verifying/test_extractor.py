import pytest

from csks_core import CsksError
from csks_core.settings import Settings
from csks_core.verifying.extractor import Extractor
from csks_core.verifying.models import CheckModels
from tests import tiny


def test_a_long_passage_is_read_to_its_end(tmp_path):
    extractor = Extractor(tiny.encoder(tmp_path / "extractor", reader=True), tmp_path, 1)
    found = extractor.read("Who? " * 200, "! " * 600 + "ada")
    everything = list(extractor._candidates("Who?", "! " * 600 + "ada " * 100))
    assert found.answer in ("! " * 600 + "ada") and 0 < len(found.answer.split()) <= 30
    assert min(one.start for one in everything) < 500 and max(one.end for one in everything) > 1300
    assert not extractor.read("Who?", " ").candidates


def test_a_model_that_is_no_reader_is_named(tiny_encoders, tmp_path):
    with pytest.raises(CsksError, match="extractive question answering"):
        Extractor(tiny_encoders["reranker"], tmp_path / "cache", 1)
    with pytest.raises(CsksError, match="set reader to none"):
        Extractor(str(tmp_path), tmp_path / "cache", 1)


@pytest.mark.full
def test_the_real_one_finds_an_answer_past_its_window_and_none_where_there_is_none():
    extractor, filler = CheckModels(Settings.load()).reader.load(), "The canteen serves soup at noon. " * 90
    found = extractor.read("Who runs Acme?", f"{filler}Ada Obi runs Acme.")
    assert (found.answer, found.odds > 0) == ("Ada Obi", True)
    assert extractor.read("Who runs Acme?", filler).odds < -1
