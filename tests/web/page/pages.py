"""One server, one browser and a few pages for a file of tests."""

from contextlib import contextmanager

from tests.using import serving
from tests.web.browser import App, chromium

PASSWORD = "correct horse"


class Site:
    """A page takes seconds to load, so the next test is given the last one's, with its forms as they were left."""

    def __init__(self, browser, url):
        self._browser, self._url = browser, url
        self._accounts, self._taken = {}, []  # the account of each page, and the pages of the present test

    def open_page(self, tab, account=None):
        free = (app for app, own in self._accounts.items() if own == account and app not in self._taken)
        app = next(free, None) or App(self._browser, self._url, account and (account, PASSWORD))
        self._accounts[app] = account
        self._taken.append(app)
        app.tab(tab)
        return app

    def release(self):
        """No page may have had a script's error, or have fetched an image that a user's text names."""
        apps, self._taken = self._taken, []
        for app in apps:
            app.page.unroute_all()
            app.page.locator(".toast-close").evaluate_all("all => all.forEach((one) => one.click())")
            app.tab("API")  # which draws nothing while other pages work
        assert [error for app in apps for error in app.errors] == []
        assert [url for app in apps for url in app.requests if url.endswith("/x")] == []


@contextmanager
def serving_site(settings):
    with serving(settings) as server, chromium() as browser:
        yield Site(browser, server.url)


def downloaded(app, control):
    with app.page.expect_download() as download:
        control.click()
    return download.value.suggested_filename, download.value.path().read_bytes()


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def toast(app, text):
    return app.page.locator(".toast-body", has_text=text).first
