import pytest

from tests.web.page.pages import serving_site


@pytest.fixture(scope="module")
def site(workspace):
    """On the file's own `workspace`."""
    with serving_site(workspace.settings) as served:
        yield served


@pytest.fixture
def open_page(site):
    yield site.open_page
    site.release()
