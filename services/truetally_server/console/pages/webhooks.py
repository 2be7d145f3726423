"""A team's webhooks and the operator's, with their latest deliveries."""

from starlette.responses import Response

from truetally_server.api.permissions import TeamCaller
from truetally_server.api.routes.webhooks import owner_of
from truetally_server.console.effects import Difference, Effect
from truetally_server.console.forms import Form, Posted, checked
from truetally_server.console.saving import Change, form_of
from truetally_server.console.visits import (
    OperatorReaderVisit,
    OperatorVisit,
    TeamAdminReaderVisit,
    TeamAdminVisit,
    Visit,
    page_router,
)
from truetally_server.platform.fields import Identifier
from truetally_server.tenants.permissions import Need
from truetally_server.webhooks.models import NewWebhook
from truetally_server.webhooks.owner import MAX_ENDPOINTS

router = page_router()

_TEAM = "/teams/{team}/webhooks"
_OPERATOR = "/webhooks"
_SHOWN_DELIVERIES = 20


@router.get(_TEAM)
async def team_webhooks_page(visit: TeamAdminReaderVisit) -> Response:
    return await _page(visit)


@router.get(_OPERATOR)
async def operator_webhooks_page(visit: OperatorReaderVisit) -> Response:
    return await _page(visit)


@router.post(_TEAM)
@form_of(team_webhooks_page)
async def submit_team_webhook(visit: TeamAdminVisit, form: Posted) -> Change:
    return await _create(visit, form)


@router.post(_OPERATOR)
@form_of(operator_webhooks_page)
async def submit_operator_webhook(visit: OperatorVisit, form: Posted) -> Change:
    return await _create(visit, form)


@router.post(_TEAM + "/{webhook_id}/test")
@form_of(team_webhooks_page)
async def submit_team_test(visit: TeamAdminVisit, webhook_id: Identifier, form: Posted) -> Change:
    return await _send_test(visit, webhook_id)


@router.post(_OPERATOR + "/{webhook_id}/test")
@form_of(operator_webhooks_page)
async def submit_operator_test(
    visit: OperatorVisit, webhook_id: Identifier, form: Posted
) -> Change:
    return await _send_test(visit, webhook_id)


@router.post(_TEAM + "/{webhook_id}/delete")
@form_of(team_webhooks_page)
async def submit_team_deletion(
    visit: TeamAdminVisit, webhook_id: Identifier, form: Posted
) -> Change:
    return await _delete(visit, webhook_id)


@router.post(_OPERATOR + "/{webhook_id}/delete")
@form_of(operator_webhooks_page)
async def submit_operator_deletion(
    visit: OperatorVisit, webhook_id: Identifier, form: Posted
) -> Change:
    return await _delete(visit, webhook_id)


@router.post(_TEAM + "/deliveries/{delivery_id}/retry")
@form_of(team_webhooks_page)
async def submit_team_retry(visit: TeamAdminVisit, delivery_id: Identifier, form: Posted) -> Change:
    return await _retry(visit, delivery_id)


@router.post(_OPERATOR + "/deliveries/{delivery_id}/retry")
@form_of(operator_webhooks_page)
async def submit_operator_retry(
    visit: OperatorVisit, delivery_id: Identifier, form: Posted
) -> Change:
    return await _retry(visit, delivery_id)


async def _page(visit: Visit) -> Response:
    caller, owner = visit.caller, owner_of(visit.caller)
    may_change = caller.may(Need.ADMIN)
    return await visit.page(
        "webhooks.html",
        team=caller.target.name if isinstance(caller, TeamCaller) else None,
        may_change=may_change,
        webhooks=(await owner.webhooks("", MAX_ENDPOINTS, whole_urls=may_change)).items,
        deliveries=(await owner.deliveries(None, None, "", _SHOWN_DELIVERIES)).items,
        new_secret=None,
    )


async def _create(visit: Visit, form: Form) -> Change:
    label = form.text("label") or None
    new = checked(NewWebhook, url=form.text("url"), label=label, format=form.text("format"))
    allow_private = visit.caller.service.settings.webhooks_allow_private
    created = await owner_of(visit.caller).create(new, allow_private)
    message = f"The webhook {created.id} is added. Its signing secret is shown only once."
    return Change(message, shown_once={"new_secret": created.secret})


async def _send_test(visit: Visit, webhook_id: str) -> Change:
    await owner_of(visit.caller).send_test(webhook_id)
    return Change("A test event is queued. Reload this page to see how it went.")


async def _retry(visit: Visit, delivery_id: str) -> Change:
    await owner_of(visit.caller).retry(delivery_id)
    return Change("The delivery is queued again. Reload this page to see how it went.")


async def _delete(visit: Visit, webhook_id: str) -> Change:
    owner = owner_of(visit.caller)
    webhooks = (await owner.webhooks("", MAX_ENDPOINTS, whole_urls=True)).items
    await owner.delete(webhook_id)
    rows = [
        Difference(each.label or each.id, each.url, "deleted")
        for each in webhooks
        if each.id == webhook_id
    ]
    note = "Its deliveries are deleted with it, those that are still to be sent too."
    effect = Effect("Delete a webhook", "Delete webhook", {"Webhook": rows}, note=note)
    return Change("The webhook is deleted.", effect)
