import httpx2
import pytest

from tests.using import api_in_thread


@pytest.fixture
def api(workspace):
    """A client of the API, without accounts."""
    with api_in_thread(workspace) as url, httpx2.Client(base_url=url, timeout=60) as client:
        yield client
