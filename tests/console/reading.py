"""Read a page in the browser as people see it."""


def text_of(locator):
    return " ".join(locator.inner_text().split())


def card(page, title):
    return page.locator(".card", has=page.get_by_role("heading", name=title, exact=True))


def names_in(locator):
    return locator.get_by_role("rowheader").get_by_role("link").all_inner_texts()
