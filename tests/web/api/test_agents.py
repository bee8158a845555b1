"""The tools for agents, through the SDK's own client, and the routes of audits."""

import os

import anyio
import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from tests.findings import NEW, OLD, dispute
from tests.using import CSKS, variables


@pytest.fixture
def finding(workspace):
    workspace.home.change_settings(relevance_floor=0)
    workspace.findings.settle((found := dispute(workspace)).id, "second")
    return found


async def use_each_tool(transport):
    async with Client(transport) as client:
        assert {tool.name for tool in (await client.list_tools()).tools} == {"search", "ask", "check"}
        found = (await client.call_tool("search", {"query": "leave"})).structured_content["passages"]
        marks = {one["document"]: (one["trust"], one["overruled"]) for one in found}
        assert marks == {"old.txt": (0.9, [{"quote": OLD, "by": "new.txt"}]), "new.txt": (0.5, [])}
        asked = {"question": "How many days of leave do staff get?"}
        assert (await client.call_tool("ask", asked)).structured_content["answer"]
        for answer, supported in ((NEW, True), ("Staff get 20 days of leave.", False)):
            (citation,) = (await client.call_tool("check", asked | {"answer": answer})).structured_content["citations"]
            assert (not citation["missing"]) == supported
        refused = await client.call_tool("search", {"query": "leave", "collection": "none"})
        assert refused.is_error and "none" in refused.content[0].text


def test_the_tools_are_served_on_standard_input_and_output(finding, settings):
    command = StdioServerParameters(command=CSKS[0], args=[*CSKS[1:], "mcp"], env=os.environ | variables(settings))
    anyio.run(use_each_tool, stdio_client(command))


def test_the_server_has_them_under_its_keys_and_limits(finding, workspace, api):
    url = str(api.base_url.join("/mcp"))
    ada, bo = (workspace.keys.add(workspace.accounts.add(name, "correct horse")) for name in ("ada", "bo"))
    workspace.limits.set("default", [])

    async def search(transport):
        async with Client(transport) as client:
            return await client.call_tool("search", {"query": "leave"})

    async def with_key(key, use):
        async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, timeout=60) as http:
            return await use(streamable_http_client(url, http_client=http))

    anyio.run(with_key, ada, use_each_tool)
    assert anyio.run(with_key, bo, search).is_error
    assert api.post(url, json={}).status_code == 401


def test_findings_are_listed_and_settled_and_an_audit_is_a_job(finding, workspace, api):
    assert api.patch(f"/findings/{finding.id}", json={"decision": "first"}).status_code == 204
    assert [one["decision"] for one in api.get("/findings").json()["findings"]] == ["first"]
    assert api.patch(f"/findings/{finding.id}", json={"decision": "mine"}).is_client_error
    assert api.post("/audits", json={"collection": "none"}).is_client_error
    job = api.post("/audits", json={"minutes": 0}).json()
    workspace.jobs.cancel(job["id"])
    workspace.jobs.supervisor.stop()
    assert job["kind"] == "audit"
