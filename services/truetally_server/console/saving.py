"""Save a form exactly once, after showing its effect if it has one. Every form goes through here.

The change and the record of its form are one transaction. A preview is that same transaction,
rolled back, and a form is saved only while its effect is still the one that was shown.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial, wraps
from inspect import signature
from typing import Any

from starlette.responses import Response

from truetally_server.console import drafts
from truetally_server.console.effects import Effect
from truetally_server.console.forms import Form
from truetally_server.console.visits import TeamVisit, Visit, redirect
from truetally_server.platform.errors import Problem
from truetally_server.service import Service
from truetally_server.tenants import saved_forms
from truetally_server.tenants.directory import Directory


@dataclass(frozen=True, slots=True)
class Change:
    """What a form did, in a transaction that is not yet committed."""

    # It is stored, so it must name no team and no member.
    message: str
    # If set, it must be confirmed before the change is committed.
    effect: Effect | None = None
    # Values for the form's page that must not be stored, such as a new key.
    shown_once: Mapping[str, object] = field(default_factory=dict)
    # The path to go to, if that is not the form's own page.
    then: str | None = None
    # Work that follows the commit and is safe to repeat. It returns warnings to show.
    finish: Callable[[Service], Awaitable[list[str]]] | None = None


_Changer = Callable[..., Awaitable[Change]]
_Page = Callable[..., Awaitable[Response]]


def form_of(page: _Page) -> Callable[[_Changer], _Page]:
    """Return a decorator that makes a route of a function that makes a form's change.

    The function takes `visit`, `form` and the path's parameters. `page` is the route that shows
    the form, and gets those of them that it takes.
    """

    def decorate(make_change: _Changer) -> _Page:
        @wraps(make_change)
        async def route(visit: Visit, form: Form, **path: Any) -> Response:
            show = partial(page, **{n: path[n] for n in signature(page).parameters if n in path})
            try:
                return await _save(visit, form, partial(make_change, form=form, **path), show)
            except Problem as problem:
                # After an outage it is not known whether the commit went through.
                if problem.status >= 500:
                    raise
                return await show(visit.refused(form, problem))

        vars(route)["__signature__"] = signature(make_change).replace(return_annotation=Response)
        return route

    return decorate


async def _save(visit: Visit, form: Form, make_change: _Changer, show: _Page) -> Response:
    service = visit.caller.service
    team_id = visit.caller.target.id if isinstance(visit, TeamVisit) else 0
    if form.shown_at is None or abs(service.now() - form.shown_at) > saved_forms.FORM_LIFETIME:
        detail = "That form was opened over a week ago. Check that it is still needed."
        raise Problem(409, "old_form", detail)
    async with saved_forms.form_transaction(service.database, team_id) as database:
        if await saved_forms.saved_message(database, form.digest):
            return _done_with(visit, form, redirect(form.page, repeated=form.digest))
        # Its cache of teams is its own, since what it reads may yet be undone.
        teams = Directory(database, service.settings.max_members)
        joined = replace(service, database=database, priority_database=database, teams=teams)
        change = await make_change(replace(visit, caller=replace(visit.caller, service=joined)))
        is_confirmed = change.effect is None or change.effect.is_confirmed_by(form)
        if not is_confirmed:
            raise saved_forms.NotToSave
        await saved_forms.record_saved_form(
            database, form.digest, form.id, change.message, service.now()
        )
    if not is_confirmed:
        return await _preview(visit, form, change)
    warnings = await change.finish(service) if change.finish else []
    if not (change.shown_once or warnings):
        return _done_with(visit, form, redirect(change.then or form.page, saved=form.digest))
    outcome = {"saved": change.message, "warnings": warnings, "page_path": form.page}
    response = await show(replace(visit, outcome={**outcome, **change.shown_once}))
    return _done_with(visit, form, response)


async def _preview(visit: Visit, form: Form, change: Change) -> Response:
    is_reused = await saved_forms.was_form_used(visit.caller.service.database, form.id)
    values = {"form": form, "effect": change.effect, "is_reused": is_reused}
    response = await visit.page("preview.html", **values)
    drafts.keep_draft(visit.request, response, form)
    return response


def _done_with(visit: Visit, form: Form, response: Response) -> Response:
    if form.text("confirmed"):
        drafts.drop_draft(visit.request, response, form)
    return response
