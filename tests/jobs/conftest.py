import pytest


@pytest.fixture(autouse=True)
def _no_worker_is_left(workspace):
    yield
    workspace.jobs.supervisor.stop()
