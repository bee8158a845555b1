from csks_core.workspace.corpus.files import find_files

NAMES = ["Makefile", "a.md", "keys.json", "notes.xyz", "tool.PY"]


def wanted(paths, **options):
    return [file.path.name for file in find_files(paths, **options) if not file.skip_reason()]


def test_a_folders_code_is_read_only_on_request_and_a_named_file_always(tmp_path):
    for name in NAMES:
        (tmp_path / name).write_text("Text.", encoding="utf-8")
    assert wanted([tmp_path]) == ["a.md"]
    assert wanted([tmp_path], include_code=True) == ["Makefile", "a.md", "keys.json", "tool.PY"]
    assert wanted([tmp_path / name for name in NAMES]) == NAMES
    assert wanted([tmp_path, tmp_path / "keys.json"]) == ["a.md", "keys.json"]
