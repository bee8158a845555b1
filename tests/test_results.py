"""The page of results, held to the records that it is written from."""

import sys
from pathlib import Path

from scripts.benchmarks import measuring, write_results

DOCS = Path(__file__).parents[1] / "docs"


def test_the_page_and_its_plot_are_what_the_records_give(tmp_path, monkeypatch):
    def recorded_only(keys, name):
        assert not keys, f"{name} has no record of {keys[0]}"  # To measure it would load the models.
        return keys

    (tmp_path / "images").mkdir()
    monkeypatch.setattr(measuring, "tqdm", recorded_only)
    monkeypatch.setattr(write_results, "DOCS", tmp_path)
    monkeypatch.setattr(sys, "argv", ["write_results", str(tmp_path), "--only"])
    write_results.main()
    for name in ("results.md", write_results.CURVES):
        written, kept = ((folder / name).read_text(encoding="utf-8") for folder in (tmp_path, DOCS))
        assert written == kept, "Run `python -m scripts.benchmarks.write_results DATA --only`."
