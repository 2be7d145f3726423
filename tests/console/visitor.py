"""The console over plain HTTP, for what needs no browser."""

import html
import re

import httpx

from tests.support.servers import OPERATOR_TOKEN


def hidden_fields(page, action=None):
    """Those of the page's form with this action, or else of all its forms."""
    form = re.search(f'method="post" action="{action}".*?</form>', page.text, re.DOTALL)
    found = re.findall(
        r'type="hidden" name="([^"]+)" value="([^"]*)"', form[0] if form else page.text
    )
    return {name: html.unescape(value) for name, value in found}


def words(page):
    """What a browser shows at first, which leaves out the exact values of shortened figures."""
    shown = re.sub(r"</span><span>[^<]*</span></span>", "", page.text)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", shown)).split())


class Visitor(httpx.Client):
    def __init__(self, url, **options):
        super().__init__(base_url=url, timeout=60, trust_env=False, **options)

    def sign_in(self, key=OPERATOR_TOKEN, **fields):
        return self.submit("/sign-in", key=key, **fields)

    def submit(self, path, shown_on=None, **fields):
        return self.post(path, data=hidden_fields(self.get(shown_on or path), path) | fields)

    def confirm(self, preview):
        return self.post(preview.url, data=hidden_fields(preview))

    @property
    def is_signed_in(self):
        return self.get("/").headers.get("location") != "/sign-in"
