"""What a person does in the browser, in a few words."""

from playwright.sync_api import expect

expect.set_options(timeout=30_000)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name, navigation=None):
    within = page.get_by_role("navigation", name=navigation) if navigation else page
    within.get_by_role("link", name=name, exact=True).click()


def form_with(page, button):
    return page.locator("form", has=page.get_by_role("button", name=button, exact=True))


def send(page, button, fields):
    """Fill in the form that has this button, by its labels, and press the button."""
    form = form_with(page, button)
    for label, value in fields.items():
        control = form.get_by_label(label, exact=True)
        is_list = control.evaluate("control => control.tagName") == "SELECT"
        control.select_option(value) if is_list else control.fill(value)
    press(page, button)


def says(page, text):
    expect(page.locator("main")).to_contain_text(text)


def previews(page, label, before, after):
    """The preview has this row."""
    expect(
        page.get_by_role("row", name=f"{label} {before} {after}", exact=True).first
    ).to_be_visible()
