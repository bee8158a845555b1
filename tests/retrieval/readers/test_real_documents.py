import json

import pytest

from csks_core.settings import Settings
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.workspace import Workspace
from retrieval import readers
from retrieval.errors import UnreadableFileError
from tests.retrieval.reading import sections
from tests.using import add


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


def test_each_figure_of_the_half_year_report_keeps_its_period_and_unit(shared_documents):
    path = shared_documents / "2023-half-year-analyses-by-segment.xlsx"
    rows = [f"{heading}\n{text}" for heading, text in sections(path.name, path.read_bytes())]
    for figure, year, other in [("Sales (a): 12,553", "2023", "2022"), ("Sales (a): 12,138", "2022", "2023")]:
        (row,) = (row for row in rows if figure in row)
        assert all(part in row for part in ["Zone NA", f"January–June {year}", "In millions of CHF"])
        assert f"June {other}" not in row and f"June {year} /" not in row
    assert any("June 2022 / Impairment of intangible assets (d): (285)" in row for row in rows)


def test_the_typeset_table_keeps_its_caption_and_headers(shared_documents):
    heading, text = sections("a.pdf", (shared_documents / "multicolumn.pdf").read_bytes())[-1]
    assert heading.endswith("Table 1: EU Countries Information")
    assert text.startswith("Country: Finland\nPopulation (millions): 5.5\nArea (km²): 338,424\nCapital: Helsinki")


@pytest.mark.full
def test_the_files_that_lose_their_meaning_keep_it_through_ingestion(shared_data, tmp_path):
    expected = json.loads((shared_data / "files" / "expected.json").read_bytes())
    workspace = Workspace(Settings.load(home=tmp_path / "home"))
    outcomes = add(workspace, {name: (shared_data / "files" / name).read_bytes() for name in expected})
    wrong = []
    for document in workspace.documents.find(user=OWNER):
        right, texts = (
            expected[document.name],
            [one.text for one in workspace.documents.passages(document.id, user=OWNER)],
        )
        is_kept = any(all(part in text for part in right["in_one_passage"]) for text in texts)
        is_excused = right.get("a_warning_will_do") and outcomes[document.name].warnings
        if not (is_kept or is_excused) or any(part in text for part in right["nowhere"] for text in texts):
            wrong.append(document.name)
    assert wrong == []
    assert {outcome.status for outcome in outcomes.values()} == {"added"} and len(outcomes) == len(expected)
