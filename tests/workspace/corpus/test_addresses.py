import pytest

from csks_core import CsksError
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.corpus.addresses import claimant, web_address


@pytest.fixture
def sources(workspace):
    for name, typed in (("site", "*.Example.com"), ("docs", "https://www.example.com/docs/, manual.example.org")):
        workspace.sources.add(name)
        workspace.sources.set_addresses(name, [typed])
    return workspace.sources.all(OWNER)


def test_the_longest_claim_wins_and_a_look_alike_has_none(sources):
    expected = {
        "http://example.com": "site",
        "https://forum.EXAMPLE.com:8443/a?b": "site",
        "https://example.com/docs": "docs",
        "https://www.example.com/docs/a#b": "docs",
        "https://example.com/docs-old": "site",
        "https://example.com/docs/%2e%2e/forum": "site",
        "https://notexample.com/docs": None,
        "https://example.com.other.test": None,
        "https://example.com@other.test": None,
        "https://other.test\\@example.com": None,
        "https://other.test/example.com": None,
        "example.com": None,
        "https://[": None,
    }
    assert {address: (found := claimant(address, sources)) and found.name for address in expected} == expected


@pytest.mark.parametrize(("typed", "cause"), [("ftp://a.test", "not a domain"), ("example.com", "'site' claims")])
def test_a_bad_or_taken_claim_is_refused_and_changes_nothing(workspace, sources, typed, cause):
    with pytest.raises(CsksError, match=cause):
        workspace.sources.set_addresses("docs", ["good.test", typed])
    assert workspace.sources.all(OWNER) == sources


def test_only_a_web_address_is_a_link_and_it_cannot_leave_its_brackets():
    assert web_address("javascript:alert(1)") == web_address("https://a.test/b c") == ""
    assert web_address("https://a.test/x>![b](c)") == "https://a.test/x%3E!%5Bb%5D%28c%29"


def test_the_command_sets_and_clears_them(csks):
    csks("sources", "add", "wiki")
    assert csks("sources", "addresses", "wiki", "a.test/b", "--json")["sources"][0]["addresses"] == ["a.test/b"]
    assert csks("sources", "addresses", "wiki", "--json")["sources"][0]["addresses"] == []
