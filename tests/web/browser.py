"""The app as a user handles it, in Chromium."""

import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=90_000)


@contextmanager
def chromium():
    executable = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert executable, "These tests need Chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


class App:
    def __init__(self, browser, url, account=None, **context):
        self.page = browser.new_context(**{"viewport": {"width": 1360, "height": 900}} | context).new_page()
        self.page.set_default_timeout(60_000)
        self.requests, self.errors = [], []
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.on("dialog", lambda dialog: dialog.accept())
        self.page.goto(url)
        if account:
            self.field("Name").fill(account[0])
            self.choose("Password", account[1])
        expect(self.page.get_by_text(re.compile("No documents yet|stored")).first).to_be_visible()

    def tab(self, name):
        self.page.get_by_role("tab", name=name).click()

    def open(self, accordion):
        """One whose label starts with these words, unless it is open already."""
        label = self.page.locator("button.label-wrap", has_text=accordion).locator("visible=true")
        if "open" not in label.get_attribute("class").split():
            label.click()

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def field(self, label):
        return self.page.get_by_label(label, exact=True).locator("visible=true")

    def choose(self, label, text):
        self.field(label).fill(text)
        self.field(label).press("Enter")

    def slide(self, label, value):
        number = self.page.get_by_label(re.compile(f"^number input for {label}")).locator("visible=true")
        number.fill(str(value))
        number.press("Enter")

    def upload(self, button, paths):
        with self.page.expect_file_chooser() as chooser:
            self.page.get_by_role("button", name=button).click()
        chooser.value.set_files(paths)

    def paste(self, context):
        self.open("Read from")
        self.page.get_by_label("Pasted text").check()
        self.field("Context").fill(context)

    def ask(self, question):
        self.field("Question").fill(question)
        self.page.locator("#ask").click()

    def reply(self, alpha, status="finished"):
        reply = self.page.locator(f"#answers .reply[data-status={status}][data-alpha='{float(alpha)}']")
        expect(reply).to_be_visible()
        return reply

    def steered(self, alpha):
        return self.reply(alpha).locator(".steered .text").inner_text()
