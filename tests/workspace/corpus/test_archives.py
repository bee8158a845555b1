"""A zip file is read as a folder."""

import io
import zipfile

import pytest

from csks_core.workspace.access.users import OWNER
from retrieval.readers import archives, package
from tests.samples import zipped
from tests.using import add, found

EXPORT = {
    "Wiki/Keys 3f.md": "---\nversion: 2\n---\nThe key is in the shed.",
    "Wiki/site.css": "p {}",
    "__MACOSX/Wiki/._Keys 3f.md": "\0\5",
    "Part-1.zip": zipped({"Fees.html": "<p>The fee is 5.</p>", "bad.pdf": "%PDF-1.4"}),
}


def test_each_file_in_it_is_a_document(workspace):
    outcomes = add(workspace, {"export.zip": zipped(EXPORT)})
    assert {name.removeprefix("export.zip/"): one.status for name, one in outcomes.items()} == {
        "Part-1.zip/Fees.html": "added",
        "Part-1.zip/bad.pdf": "failed",
        "Wiki/Keys 3f.md": "added",
        "Wiki/site.css": "skipped",
    }
    assert found(workspace, "shed") == ["The key is in the shed."]
    assert workspace.search_of(OWNER).fields("default").count({"version": "2"}) == 1
    assert add(workspace, {"export.zip": zipped(EXPORT)})["export.zip/Wiki/Keys 3f.md"].status == "unchanged"


def packed(size):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as made:
        made.writestr("a.txt", b"a " * (size // 2))
    return data.getvalue()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (zipped(EXPORT)[:200], "damaged"),
        (zipped({}), "empty"),
        (zipped({"a.zip": zipped({"b.zip": zipped({"c.zip": zipped(EXPORT)})})}), "levels deep"),
        (zipped({"a.zip": packed(600_000), "b.zip": packed(600_000)}), "unpacks to over 1 MB"),
        (zipped({f"{n}.txt": "a" for n in range(11)}), "10 files"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_that_is_damaged_or_past_a_limit_is_refused_whole(workspace, monkeypatch, data, cause):
    monkeypatch.setattr(package, "MAX_UNPACKED_MB", 1)
    monkeypatch.setattr(archives, "MAX_MEMBERS", 10)
    (outcome,) = add(workspace, {"a.zip": data}).values()
    assert outcome.status == "failed" and cause in outcome.error


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.txt", "".join(f"{n:x}" for n in range(9000))), ("a.json", f'{{"{"k" * 50_000}": 1, "fee": 5}}')],
    ids=["line", "key"],
)
def test_no_passage_is_longer_than_a_prompt_can_take(workspace, name, text):
    assert add(workspace, {name: text})[name].status == "added"
    assert max(map(len, found(workspace, "fee", 100, "dense"))) < 3700
