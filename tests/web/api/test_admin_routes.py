from csks_core.workspace.access.users import OWNER
from tests.using import finish, found, write

ONE, TWO = b"question,answer\nWho?,Ada\n", b"question,answer\nWho?,Bo\n"


def test_a_data_set_is_replaced_unless_told_otherwise_and_is_downloaded_and_deleted(api):
    def upload(content, **data):
        return api.post("/datasets", files={"files": ("größe.csv", content)}, data=data)

    assert [upload(ONE).status_code, upload(TWO).status_code, upload(ONE, if_taken="refuse").status_code] == [
        200,
        200,
        400,
    ]
    file = api.get("/datasets/größe.csv/file")
    assert (file.content, file.headers["content-disposition"]) == (
        TWO,
        "attachment; filename*=UTF-8''gr%C3%B6%C3%9Fe.csv",
    )
    described = api.get("/openapi.json").json()["paths"]["/datasets/{name}/file"]["get"]["responses"]["200"]
    assert list(described["content"]) == ["*/*"]
    assert [api.delete("/datasets/größe.csv").status_code for _ in range(2)] == [204, 404]
    assert api.get("/datasets").json() == {"datasets": [{"name": "starter"}]}


def test_a_sync_is_set_up_run_paused_and_removed(api, workspace, tmp_path):
    folder = write(tmp_path / "book", {"a.txt": "One bolt."})
    for bad in ("book", "", str(tmp_path / "nowhere"), "/a\0b"):
        assert api.post("/syncs", json={"folder": bad, "source": "wiki"}).status_code == 400
    sync = api.post("/syncs", json={"folder": str(folder), "source": "wiki", "fields": {"version": 2}}).json()
    path = f"/syncs/{sync['id']}"
    assert (sync["watched"], sync["fields"], api.post(f"{path}/run").json()["job"]) == (
        True,
        {"version": "2"},
        sync["job"],
    )
    finish(workspace, sync["job"]["id"])
    workspace.jobs.supervisor.stop()
    assert found(workspace, "bolt") == ["One bolt."] and api.get("/syncs").json()["syncs"][0]["synced_at"]
    assert api.patch(path, json={"watched": False}).json()["watched"] is False
    assert [api.delete(path, params={"documents": True}).status_code for _ in range(2)] == [204, 404]
    assert workspace.documents.find(user=OWNER) == [] and (folder / "a.txt").exists()
