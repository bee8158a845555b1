from datetime import timedelta

import pytest
from pwdlib import PasswordHash
from pwdlib.hashers.argon2 import Argon2Hasher

from csks_core import errors
from csks_core.errors import ForbiddenError, InvalidInputError, NotFoundError, TooManyAttemptsError
from csks_core.workspace.access import accounts as module
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.answering.replies import Question
from csks_core.workspace.corpus.ingestion import Destination
from storage.tables import Table
from tests.using import add, files

PASSWORD = "café au lait"


@pytest.fixture
def accounts(workspace):
    for name in ("Ada", "Bo"):
        workspace.accounts.add(name, PASSWORD)
    return workspace.accounts


def test_there_is_always_an_admin(accounts):
    assert [(user.name, user.admin) for user in accounts.all()] == [("Ada", True), ("Bo", False)]
    for change in (lambda: accounts.remove("ada"), lambda: accounts.set_admin("ada", False)):
        with pytest.raises(InvalidInputError, match="no admin"):
            change()
    accounts.remove("bo")
    accounts.remove("ada")
    assert not accounts.exist()


@pytest.mark.parametrize(("name", "password"), [(" ADA ", PASSWORD), (" ", PASSWORD), ("Cy", "short")])
def test_a_taken_or_empty_name_and_a_short_password_are_refused(accounts, name, password):
    with pytest.raises(InvalidInputError):
        accounts.add(name, password)


def test_neither_a_password_nor_a_token_is_stored(accounts, workspace):
    token = accounts.sign_in(" bo ", "cafe\u0301 au lait", "a")
    assert accounts.signed_in(token).name == "Bo"
    with workspace.home.database.reading() as session:
        stored = str([session.execute(table.select()).all() for table in Table.metadata.sorted_tables])
    assert "$argon2id$" in stored and PASSWORD not in stored and token not in stored


def test_a_sign_in_ends_with_its_password_its_user_or_its_time(accounts, monkeypatch):
    endings = [
        accounts.sign_out,
        lambda _: accounts.set_password("Bo", PASSWORD),
        lambda _: (accounts.remove("Bo"), accounts.add("Bo", PASSWORD)),
        lambda _: monkeypatch.setattr(module, "SIGN_IN_LASTS", timedelta()),
    ]
    for end in endings:
        token = accounts.sign_in("Bo", PASSWORD, "a")
        assert accounts.signed_in(token)
        end(token)
        assert accounts.signed_in(token) is None


def test_five_failures_lock_a_name_at_one_address_and_after_twenty_five_one_does(accounts):
    def fail(names):
        for name in names:
            with pytest.raises(ForbiddenError, match="name or the password is wrong"):
                accounts.sign_in(name, "a guess", "a")

    fail(["Bo", "BO", "bo ", "Bo", "Bo"])
    with pytest.raises(TooManyAttemptsError):
        accounts.sign_in("Bo", PASSWORD, "a")
    assert accounts.sign_in("Bo", PASSWORD, "b") and accounts.sign_in("Ada", PASSWORD, "a")
    fail(f"nobody {number}" for number in range(20))
    with pytest.raises(TooManyAttemptsError):
        accounts.sign_in("nobody 0", PASSWORD, "a")
    assert accounts.sign_in("Ada", PASSWORD, "a")


def test_a_plain_user_has_only_their_own_history(workspace, accounts):
    ada, bo = accounts.all()
    for user in (ada, bo):
        list(workspace.ask(Question(f"Is it {user.name}?", 1, "Yes.", max_new_tokens=1), user))
    own, (_, adas) = workspace.history_of(bo), workspace.history_of(ada).find()
    assert [entry.reply.question.text for entry in own.find()] == ["Is it Bo?"]
    assert "Is it Ada" not in "".join(own.csv_lines())
    for reach in (own.get, own.remove, lambda entry: own.mark(entry, "steered")):
        with pytest.raises(NotFoundError):
            reach(adas.id)


def test_a_plain_user_changes_only_their_own_source(workspace, accounts, tmp_path):
    _, bo = accounts.all()
    add(workspace, {"rules.txt": "Ada runs Acme."}, source="handbook")
    upload = files(tmp_path / "in", {"rules.txt": "Bo runs Acme."})
    with pytest.raises(ForbiddenError):
        list(workspace.ingest(upload, Destination(source="handbook"), bo))
    with pytest.raises(ForbiddenError):
        workspace.documents.remove(workspace.documents.named("rules.txt").id, bo)
    list(workspace.ingest(upload, Destination(source=bo.own_source), bo))
    workspace.documents.remove(workspace.documents.named("rules.txt", source="Bo's uploads").id, bo)
    assert [document.source for document in workspace.documents.find(user=OWNER)] == ["handbook"]


def test_a_new_account_with_a_removed_ones_name_gets_nothing_of_its(workspace, accounts):
    old = accounts.get("bo")
    add(workspace, {"diary.txt": "Bo's diary."}, source=old.own_source, trust=1)
    workspace.limits.set("payroll", ["bo"])
    accounts.remove("bo")
    new, (diary,) = accounts.add("BO", PASSWORD), workspace.documents.find(user=OWNER)
    assert new.own_source == "BO's uploads (2)" and workspace.limits.all() == {"payroll": []}
    with pytest.raises(ForbiddenError):
        workspace.documents.remove(diary.id, new)
    with pytest.raises(ForbiddenError, match="limited"):
        workspace.search_of(new).scope(" PayRoll", ())


def test_a_providers_user_gets_only_an_account_that_waits_for_them(accounts):
    def name_of(*given):
        return accounts.signed_in(accounts.sign_in_as(*given)).name

    accounts.add("cy@example.org", None)
    assert name_of("idp 1", "Cy@Example.org", False) == name_of("idp 1", None, False) == "cy@example.org"
    for identity, name, sign_up in [("idp 2", "cy@example.org", True), ("idp 2", "ada", True), ("idp 2", "di", False)]:
        with pytest.raises(ForbiddenError):
            accounts.sign_in_as(identity, name, sign_up)
    assert name_of("idp 2", "di", True) == "di" and not accounts.get("di").admin
    with pytest.raises(ForbiddenError):
        accounts.sign_in("di", "", "a")
    accounts.set_password("ada", None)
    assert name_of("idp 3", "ada", False) == "Ada"


def test_failures_from_a_shared_address_cost_no_one_their_first_try(workspace, monkeypatch):
    monkeypatch.setattr("csks_core.workspace.access.accounts._HASHER", PasswordHash([Argon2Hasher(1, 8, 1)]))
    workspace.accounts.add("ada", "correct horse")
    for name in [*range(30), 29]:
        with pytest.raises(errors.ForbiddenError) as refused:
            workspace.accounts.sign_in(f"user {name}", "a guess", "the proxy")
    assert "Too many" in str(refused.value) and workspace.accounts.sign_in("ada", "correct horse", "the proxy")


@pytest.mark.parametrize("revoke", [True, False])
def test_a_new_password_revokes_the_keys_unless_their_owner_keeps_them(workspace, revoke):
    key = workspace.keys.add(ada := workspace.accounts.add("ada", "correct horse"))
    workspace.accounts.change_password(ada, "correct horse", "battery staple", "", revoke)
    assert workspace.keys.owner(key) == (None if revoke else ada)
    workspace.accounts.set_password("ada", "correct horse")
    assert workspace.keys.owner(key) is None
