"""No figure is cut off or out of sight, at any width."""

import pytest

from tests.support.servers import row

WIDTHS = (360, 390, 768, 844, 1025, 1185)
# Whatever scrolls sideways, and each figure that runs past the cell that holds it.
CUT = """() => [
  ...[...document.querySelectorAll("html, .scroll")].filter(e => e.scrollWidth > e.clientWidth),
  ...[...document.querySelectorAll("td .figure")].filter(
    e => e.getBoundingClientRect().right > e.closest("td").getBoundingClientRect().right + 1),
].map(e => e.ariaLabel || e.innerText.slice(0, 40))"""


@pytest.fixture(scope="module")
def busy(server):
    """A team with long names, large figures and every column that a table can have."""
    team = server.new_team({"meter": "billed_tokens", "included": 10**9, "member_cap": 10**6})
    long = {"member": "alexandra.richardson@example.com", "model": "claude-sonnet-4-5-20250929"}
    large = {"billed_input_tokens": 1_234_567_890, "counterfactual_input_tokens": 1_987_654_321}
    team.send(
        row(**long, **large, request_id="req_" + "0123456789abcdef" * 2, tags={"repo": "shop"}),
        row(**long, estimated=True),
        row(member="bo", model="new-model-x", counterfactual_input_tokens=None),
        row(member="bo", model="gpt-5", fail_open=True, fail_open_reason="timeout"),
    )
    team.post([row(billed_input_tokens=-1)])
    return team


def test_no_table_is_cut(open_page, busy, billed):
    page = open_page()
    tails = ("", "/by/member", "/by/model", "/by/fail_open_reason", "/rows", "/problems", "/audit")
    paths = [
        *(f"/teams/{busy.name}{tail}" for tail in tails),
        *(f"/teams/{busy.name}{tail}" for tail in ("/plan", "/members", "/keys")),
        *(f"/teams/{billed.name}{tail}" for tail in ("/billing", "/statements/2")),
        *(f"/?search={busy.name}", "/billing", "/billing/running", "/plans", "/prices"),
    ]
    cut = {}
    for path in paths:
        assert page.goto(path).status == 200
        page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
        for width in WIDTHS:
            page.set_viewport_size({"width": width, "height": 800})
            if found := page.evaluate(CUT):
                cut[path, width] = found
    assert cut == {}


def test_on_a_phone_a_name_and_its_main_figure_share_a_line(open_page, busy):
    page = open_page(viewport={"width": 390, "height": 800})
    for tail in ("", "/by/member"):
        page.goto(f"/teams/{busy.name}{tail}")
        first = page.get_by_role("group", name="By member").locator("tbody tr").first
        name, figure = (first.locator(cell).first.bounding_box() for cell in ("th", "td"))
        assert name["x"] + name["width"] <= figure["x"] + 1 < 390 - figure["width"] + 1
        assert name["y"] < figure["y"] + figure["height"] / 2 < name["y"] + name["height"]
        assert "1.23B" in first.locator("td").first.inner_text()
