import errno

import httpx2

from csks_core.web.server import limits
from csks_core.workspace.workspace import Workspace
from tests.using import api_in_thread


def test_one_users_rate_is_limited_and_comes_back_and_anothers_is_their_own(settings, monkeypatch):
    workspace, now = Workspace(settings.changed(requests_per_minute=3)), [0.0]
    monkeypatch.setattr(limits, "monotonic", lambda: now[0])
    ada, bo = (workspace.keys.add(workspace.accounts.add(name, "correct horse")) for name in ("ada", "bo"))
    with api_in_thread(workspace) as url:

        def listed(key):
            return httpx2.get(f"{url}/models", headers={"Authorization": f"Bearer {key}"})

        assert [listed(key).status_code for key in (ada, ada, ada, ada, bo)] == [200, 200, 200, 429, 200]
        assert listed(ada).headers["Retry-After"] == "20"
        now[0] += 20
        assert [listed(ada).status_code for _ in range(2)] == [200, 429]


def test_a_full_disk_is_named_and_is_no_crash(workspace, csks, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("shutil.copyfileobj", full)
    with api_in_thread(workspace) as url:
        reply = httpx2.post(f"{url}/documents", files={"files": ("a.txt", "Ada runs Acme.")})
    assert reply.status_code == 503 and "No space left" in reply.json()["error"]["message"]
    workspace.sources.add("wiki")
    assert "No space left" in csks("backup", "backup.zip", status=1)
    assert [path.name for path in workspace.settings.home.parent.iterdir() if "backup" in path.name] == []
