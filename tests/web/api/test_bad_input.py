"""Each kind of bad input, in every field of every route that the spec lists."""

import re

import pytest

from tests.using import add

JSON = {"Content-Type": "application/json"}
LONG, WIDE = "n" * 3004, "名" * 90
SHEET = b"question,answer\nWho?,Ada\n"
# A body that each route takes.
BODIES = {
    "/chat/completions": {"messages": [{"role": "user", "content": "Who?"}], "max_tokens": 1, "collection": "default"},
    "/responses": {"input": "Who?", "max_output_tokens": 1, "collection": "default"},
    "/embeddings": {"input": "Who?"},
    "/compare": {"question": "Who?", "max_tokens": 1},
    "/check": {"question": "Who?", "answer": "Ada."},
    "/search": {"query": "Who?"},
    "/documents/{document_id}": {},
    "/sources": {"name": "new"},
    "/sources/{name}": {"trust": 0.5},
    "/collections/{name}": {},
    "/history/{entry_id}/feedback": {},
    "/evaluations": {"data": "starter"},
    "/calibrations": {"data": "starter"},
    "/audits": {},
    "/drafts": {},
    "/findings/{finding_id}": {"decision": "both"},
    "/syncs": {"folder": "/no/such/folder", "source": "manuals"},
    "/syncs/{sync_id}": {"watched": True},
}


@pytest.fixture
def operations(api, workspace):
    """The method, the path with its blanks, the query's names and the body's schemas by name."""
    add(workspace, {"ceo.txt": "Ada runs Acme."})
    api.post("/compare", json=BODIES["/compare"]).raise_for_status()
    spec, found = api.get("/openapi.json").json(), []
    for path, methods in spec["paths"].items():
        for method, operation in methods.items():
            content = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
            name = content.get("schema", {}).get("$ref", "").rpartition("/")[2]
            fields = spec["components"]["schemas"].get(name, {}).get("properties", {})
            found.append((method, path, [one["name"] for one in operation.get("parameters", ())], fields))
    assert {path for _, path, _, fields in found if fields} == BODIES.keys()
    return found


def filled(path, name="uploads"):
    return re.sub(r"{\w+}", "1", path.replace("{name}", name))


def test_no_number_may_be_true_or_endless(api, operations):
    tried = set()
    for method, path, _, fields in operations:
        for name, schema in fields.items():
            kinds = [schema, *schema.get("anyOf", ())]
            listed = any(kind.get("items", {}).get("type") == "number" for kind in kinds)
            if listed or any(kind.get("type") in ("integer", "number") for kind in kinds):
                tried.add(name)
                for value in (True, False, 10**400):
                    reply = api.request(method, filled(path), json=BODIES[path] | {name: [value] if listed else value})
                    assert (reply.status_code, reply.json()["error"]["param"].split(".")[0]) == (400, name), path
    assert {"k", "trust", "alphas", "max_tokens", "seed", "limit", "temperature"} <= tried
    nested = api.post("/compare", json=BODIES["/compare"] | {"documents": [{"text": "Ada.", "trust": True}]})
    assert "must be a number" in nested.json()["error"]["message"]
    assert api.post("/search", json={"query": "Who?", "k": "3"}).is_success


def test_a_body_that_cannot_be_parsed_is_refused_with_its_own_cause(api, operations):
    causes = {b'{"k": ' + b"9" * 5000 + b"}": "digits", b"[" * 100_000: "nested", b'{"k": "\xff"}': "UTF-8"}
    for method, path, _, fields in operations:
        for body, cause in causes.items() if fields else ():
            assert cause in api.request(method, filled(path), content=body, headers=JSON).json()["error"]["message"]


def test_no_long_name_is_stored_or_repeated_or_shows_a_path(api, operations, workspace):
    replies = []
    for method, path, parameters, fields in operations:
        body = BODIES[path] if fields else None
        replies += [api.request(method, filled(path, LONG), json=body)] * ("{name}" in path)
        if method == "get":
            replies += [api.get(filled(path), params={name: LONG}) for name in parameters]
        for name in fields.keys() & {"collection", "source", "name", "data", "method", "model"}:
            replies.append(api.request(method, filled(path), json=body | {name: LONG}))
            assert replies[-1].is_client_error, (path, name)
    for name in (f"{LONG}.csv", f"{WIDE}.csv"):
        for files in ([("files", (name, SHEET))], [("files", (name, SHEET)), ("files", ("b.csv", SHEET))]):
            replies.append(api.post("/datasets", files=files))
            assert "Keep it to" in replies[-1].json()["error"]["message"]
    for reply in replies:
        assert reply.status_code < 500 and str(workspace.home.folder) not in reply.text, reply.url
        assert reply.is_success or len(reply.text) < 2500
    added = api.post("/documents", files=[("files", (f"{name}.txt", "Bo left.")) for name in (LONG, WIDE)]).json()
    assert [one["status"] for one in added["documents"]] == ["failed", "added"]
    assert api.post("/datasets", files={"files": (f"{WIDE[:60]}.csv", SHEET)}).is_success


def test_a_fault_of_the_disk_or_the_database_names_no_path(api, workspace):
    (workspace.home.folder / "datasets" / "a.csv" / "in the way").mkdir(parents=True)
    reply = api.post("/datasets", files={"files": ("a.csv", SHEET)})
    assert (reply.status_code, reply.json()["error"]["message"]) == (503, "Is a directory")
    if not workspace.home.database.shared:
        with workspace.home.database.engine.begin() as connection:
            connection.exec_driver_sql("DROP TABLE jobs")
        message = api.get("/jobs").json()["error"]["message"]
        assert "csks.db cannot be used" in message and "/" not in message
