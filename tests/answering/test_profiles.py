import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

from csks_core import CsksError, Passage, Profile, ProfileWarning, Steerer
from csks_core.answering.profiles import settings_for
from csks_core.steering.pairs import Pair

FIRST_FORMAT = """\
format = 1
about = "Written by hand."
method = "cad"
system = "Be brief."
k = 2
alpha = 0.5
curve = [[0.0, -1.0], [1.0, 2.0]]

[sources]
"the forum" = -1.5

[models]
target = "a/b"
quantise = false

[measured_with]
backend = "onnx"
"""


def as_on_windows(text):
    return text.replace("\n", "\r\n").replace('method = "cad"', 'Method = "CAD"').encode("utf-8-sig")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "profile.toml"


@pytest.mark.parametrize("encode", [str.encode, as_on_windows])
def test_the_first_format_opens_whole(path, encode):
    path.write_bytes(encode(FIRST_FORMAT))
    profile = Profile.read(path)
    assert (profile.method, profile.system, profile.k, profile.curve) == ("cad", "Be brief.", 2, ((0, -1), (1, 2)))
    assert (profile.calibrated("The Forum"), profile.calibrated("wiki")) == (-1.5, 0.5)
    assert (settings_for(profile=str(path)).target, settings_for(profile=str(path), target="c/d").target) == (
        "a/b",
        "c/d",
    )


@given(st.text(), st.dictionaries(st.text(), st.floats(-2, 2), max_size=3))
def test_any_text_survives_the_file(tmp_path_factory, system, sources):
    path, profile = tmp_path_factory.getbasetemp() / "any.toml", Profile(system=system, alpha=1, sources=sources)
    profile.write(path)
    assert Profile.read(path) == profile


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("format = 2", "newer CSKS"),
        ("alpha = 1", "not a profile"),
        ("format = 1\nalpha = ", "not a UTF-8 TOML"),
        ("format = 1\nalpha = 'high'", "alpha cannot be used"),
        ("format = 1\nalfa = 1", "no such field"),
        ("format = 1\nmethod = 'mean'", "choose one of csks"),
        ("format = 1\ncurve = [[0, 1]]", "at least two points"),
        ("format = 1\n[sources]\nwiki = 1", "need a number as alpha"),
        ("format = 1\n[models]\nhost = '0.0.0.0'", "host is not a setting that chooses the models"),
    ],
)
def test_a_bad_file_names_its_fault(path, text, cause):
    path.write_text(text)
    with pytest.raises(CsksError, match=cause):
        Profile.read(path)


def test_a_steerer_takes_its_models_prompt_and_alpha_from_the_profile(path, steerer, tiny_models):
    made = {"models": steerer.loaded_with, "measured_with": steerer.record}
    Profile(alpha=1.5, sources={"forum": -2}, system="Be brief.", k=1, **made).write(path)
    with warnings.catch_warnings(action="error", category=ProfileWarning):
        loaded = Steerer.load(profile=path, cache=tiny_models()["cache"])
    for source, alpha in (("wiki", 1.5), ("forum", -2)):
        answer = loaded.answer("Who?", [Passage("Ada.", source=source), "Bo."], max_new_tokens=6)
        assert answer.tokens == steerer.answer("Who?", ["Ada."], alpha, system="Be brief.", max_new_tokens=6).tokens
        assert answer.alpha == alpha
    with pytest.warns(ProfileWarning, match="the backend was onnx, and is transformers"):
        Steerer.load(profile=path, backend="transformers")


def test_calibrated_alpha_needs_a_calibration(steerer):
    with pytest.raises(CsksError, match="no calibrated α"):
        steerer.answer("Who?", ["Ada."], "calibrated")


@pytest.mark.parametrize("method", ["csks", "csks-gated"])
def test_a_profile_keeps_the_method_and_the_pair_that_it_names(tmp_path, method):
    Profile(method=method, models={"pair": "starter"}).write(path := tmp_path / "profile.toml")
    assert Profile.read(path).options()["method"] == method != Profile().method
    assert Pair.named_in(settings_for(profile=str(path))).name == "starter" != Pair.open().name


def test_a_profile_may_use_only_a_server_that_the_user_has_named(tmp_path):
    Profile(models={"target": "http://127.0.0.1:9/v1"}).write(path := tmp_path / "theirs.toml")
    with pytest.raises(CsksError, match=r"would send your questions.*127\.0\.0\.1:9"):
        settings_for(profile=str(path))
    (tmp_path / "csks.toml").write_text('target = "http://127.0.0.1:9/"')
    assert settings_for(profile=str(path), home=tmp_path).target == "http://127.0.0.1:9/v1"
