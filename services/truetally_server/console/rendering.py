"""Templates and static files, both read from the installed package."""

import asyncio
import hashlib
from datetime import datetime
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.responses import HTMLResponse

from truetally_core import audit_wording, trouble
from truetally_core.meters import DOLLAR_METERS, SAVING_METERS
from truetally_core.senders.setups import SETUPS
from truetally_core.wording import counted
from truetally_server.console import charts, columns, wording
from truetally_server.console.forms import new_form_id
from truetally_server.console.links import Link, Sorting
from truetally_server.ops.attention.judging import JUDGE_SECONDS
from truetally_server.tenants.permissions import Need
from truetally_server.usage.reports.dimensions import ABSENT
from truetally_server.usage.reports.figures import RATIOS

STATIC_TYPES = {
    "base.css": "text/css",
    "parts.css": "text/css",
    "tables.css": "text/css",
    "charts.css": "text/css",
    "forms.css": "text/css",
    "print.css": "text/css",
    "console.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}


@cache
def static_file(name: str) -> tuple[bytes, str]:
    """Return a static file's content, and a version that changes with it."""
    content = files("truetally_server.console").joinpath("static", name).read_bytes()
    return content, hashlib.sha256(content).hexdigest()[:12]


_templates = Environment(
    loader=PackageLoader("truetally_server.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {
    function.__name__: function
    for function in (
        audit_wording.changes_in_words,
        audit_wording.details_to_show,
        audit_wording.in_words,
        counted,
        wording.ago,
        wording.amount,
        wording.as_shown,
        wording.change,
        wording.day,
        wording.days,
        wording.dimension,
        wording.exact,
        wording.full_day,
        wording.moment,
        wording.money,
        wording.percent,
        wording.second,
        wording.tokens,
        charts.quota_bar,
        charts.runs_over,
        columns.own_limits,
    )
}
_templates.filters["as_time"] = datetime.fromisoformat
_templates.globals |= {
    "Need": Need,
    "Link": Link,
    "Sorting": Sorting,
    "ABSENT": ABSENT,
    "SETUPS": SETUPS,
    "DOLLAR_METERS": DOLLAR_METERS,
    "SAVING_METERS": SAVING_METERS,
    "FIGURE_TITLES": columns.FIGURE_TITLES,
    "JUDGE_SECONDS": JUDGE_SECONDS,
    "RATIOS": RATIOS,
    "trouble": trouble,
    "METER_NAMES": wording.METER_NAMES,
    "static": lambda name: f"/static/{name}?v={static_file(name)[1]}",
    "new_form_id": new_form_id,
}


async def render(template: str, status: int = 200, /, **values: object) -> HTMLResponse:
    """Return a template rendered with these values."""
    # In a thread, since ingest shares the event loop and a template compiles on first use.
    html = await asyncio.to_thread(lambda: _templates.get_template(template).render(values))
    return HTMLResponse(html, status)
