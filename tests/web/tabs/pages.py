"""One server and one browser for a file of tests."""

from contextlib import contextmanager

from tests.using import serving
from tests.web.browser import App, chromium

PASSWORD = "correct horse"


@contextmanager
def site(settings):
    """Yields a function that opens the page on a tab, as an account if one is named."""
    with serving(settings) as server, chromium() as browser:

        def open_page(tab, account=None, **context):
            open_page.apps.append(app := App(browser, server.url, account and (account, PASSWORD), **context))
            app.tab(tab)
            return app

        open_page.apps = []
        yield open_page


@contextmanager
def closing_pages(open_page):
    """No page may have had a script's error, or have fetched an image that a user's text names."""
    yield open_page
    apps, open_page.apps = open_page.apps, []
    for app in apps:
        app.page.context.close()
    assert [error for app in apps for error in app.errors] == []
    assert [url for app in apps for url in app.requests if url.endswith("/x")] == []


def downloaded(app, control):
    with app.page.expect_download() as download:
        control.click()
    return download.value.suggested_filename, download.value.path().read_bytes()


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def toast(app, text):
    return app.page.locator(".toast-body", has_text=text).first
