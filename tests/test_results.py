"""The pages of results, held to the records that they are written from."""

import sys
from pathlib import Path

from scripts.benchmarks import measuring, write_results

DOCS = Path(__file__).parents[1] / "docs"


def test_the_pages_and_their_plot_are_what_the_records_give(tmp_path, monkeypatch):
    def recorded_only(keys, name):
        assert not keys, f"{name} has no record of {keys[0]}"  # To measure it would load the models.
        return keys

    names = write_results.MAIN_PAGE, write_results.STUDIES_PAGE, write_results.CURVES
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
    monkeypatch.setattr(measuring, "tqdm", recorded_only)
    monkeypatch.setattr(write_results, "DOCS", tmp_path)
    monkeypatch.setattr(sys, "argv", ["write_results", str(tmp_path), "--only"])
    write_results.main()
    for name in names:
        written, kept = ((folder / name).read_text(encoding="utf-8") for folder in (tmp_path, DOCS))
        assert written == kept, "Run `python -m scripts.benchmarks.write_results DATA --only`."
