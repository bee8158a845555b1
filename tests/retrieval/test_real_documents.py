import json

import pytest

from retrieval import readers
from retrieval.errors import UnreadableFileError


def text_of(path):
    sections = readers.read(path.name, path.read_bytes()).sections
    return " ".join(" ".join(f"{section.heading} {section.text}" for section in sections).split())


def test_every_readable_file_yields_its_expected_text(shared_documents):
    expected = json.loads((shared_documents / "expected.json").read_bytes())
    assert expected
    assert [name for name, text in expected.items() if text not in text_of(shared_documents / name)] == []


def test_the_locked_file_is_refused_and_the_scan_is_read(shared_documents):
    with pytest.raises(UnreadableFileError, match="password"):
        text_of(shared_documents / "password.pdf")
    assert len(text_of(shared_documents / "scan.pdf").split()) > 20
