import pytest
from pydantic import TypeAdapter

from csks_core.errors import InvalidInputError
from csks_core.settings import ModelSettings, Settings
from csks_core.workspace.upkeep.backups import DataSettings


def test_flags_come_before_variables_and_variables_before_the_file(tmp_path, monkeypatch):
    (tmp_path / "csks.toml").write_text("\ufeffPort = 1\r\nthreads = 1\r\nmax_file_mb = 1", encoding="utf-8")
    monkeypatch.setenv("CSKS_HOME", str(tmp_path))
    monkeypatch.setenv("CSKS_THREADS", "2")
    monkeypatch.setenv("CSKS_MAX_FILE_MB", "2")
    settings = Settings.load(max_file_mb=3, port=None)
    assert (settings.port, settings.threads, settings.max_file_mb) == (1, 2, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [("prot = 1", "prot.*no such setting"), ("port = 'high'", "port = 'high'"), ("port =", "not a UTF-8 TOML file")],
)
def test_a_bad_setting_is_named(tmp_path, text, message):
    (tmp_path / "csks.toml").write_text(text)
    with pytest.raises(InvalidInputError, match=message):
        Settings.load(home=tmp_path)


def test_saving_keeps_the_rest_of_the_file(tmp_path):
    (tmp_path / "csks.toml").write_text("# mine\nport = 1\n")
    Settings.load(home=tmp_path).changed(passage_tokens=64).save("passage_tokens")
    assert (tmp_path / "csks.toml").read_text() == "# mine\nport = 1\npassage_tokens = 64\n"


@pytest.mark.parametrize("stored", [ModelSettings, DataSettings])
def test_each_stored_setting_is_a_setting_of_that_type(stored, tmp_path):
    values = Settings.load(home=tmp_path).model_dump(include=set(stored.__annotations__))
    assert TypeAdapter(stored).validate_python(values, strict=True).keys() == stored.__annotations__.keys()
