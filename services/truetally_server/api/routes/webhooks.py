from typing import Annotated

from fastapi import APIRouter, Path, Query

from truetally_server.api.parameters import Limit, TextCursor
from truetally_server.api.permissions import (
    Caller,
    Operator,
    OperatorReader,
    TeamAdmin,
    TeamAdminReader,
    TeamCaller,
)
from truetally_server.platform.fields import Identifier
from truetally_server.platform.paging import DEFAULT_LIMIT, Page
from truetally_server.tenants.permissions import Need
from truetally_server.webhooks.models import (
    CreatedWebhook,
    Delivery,
    DeliveryState,
    NewWebhook,
    Webhook,
)
from truetally_server.webhooks.owner import WebhookOwner
from truetally_server.webhooks.queue import OPERATOR

router = APIRouter(tags=["webhooks"])

_TEAM = "/v1/teams/{team}/webhooks"
_OPERATOR = "/v1/webhooks"

WebhookId = Annotated[Identifier, Path(examples=["wh_0a1b2c3d4e5f6a7b"])]
DeliveryId = Annotated[Identifier, Path(examples=["msg_01a2f0c4d5e67f8091a2b3c4d5e6"])]
OnlyWebhook = Annotated[Identifier | None, Query(description="Only this webhook's.")]


def owner_of(caller: Caller) -> WebhookOwner:
    """Return the webhooks of the team in the path or, where there is none, the operator's."""
    service, owner = (
        caller.service,
        caller.target.id if isinstance(caller, TeamCaller) else OPERATOR,
    )
    return WebhookOwner(service.database, service.settings.cipher, caller.actor, owner)


@router.post(_TEAM, status_code=201)
async def create_webhook(caller: TeamAdmin, new: NewWebhook) -> CreatedWebhook:
    """Send the team's events to a URL from now on. The signing secret is shown once."""
    return await owner_of(caller).create(new, caller.service.settings.webhooks_allow_private)


@router.get(_TEAM)
async def list_webhooks(
    caller: TeamAdminReader, cursor: TextCursor = "", limit: Limit = DEFAULT_LIMIT
) -> Page[Webhook]:
    """The team's webhooks."""
    return await owner_of(caller).webhooks(cursor, limit, whole_urls=caller.may(Need.ADMIN))


@router.delete(_TEAM + "/{webhook_id}", status_code=204)
async def delete_webhook(caller: TeamAdmin, webhook_id: WebhookId) -> None:
    """Delete a webhook with its deliveries, pending ones included."""
    await owner_of(caller).delete(webhook_id)


@router.post(_TEAM + "/{webhook_id}/test", status_code=202)
async def send_test_event(caller: TeamAdmin, webhook_id: WebhookId) -> Delivery:
    """Queue an event of the type `webhook.test` for this webhook alone."""
    return await owner_of(caller).send_test(webhook_id)


@router.get(_TEAM + "/deliveries")
async def list_deliveries(
    caller: TeamAdminReader,
    webhook_id: OnlyWebhook = None,
    state: DeliveryState | None = None,
    cursor: TextCursor = "",
    limit: Limit = DEFAULT_LIMIT,
) -> Page[Delivery]:
    """Deliveries to the team's webhooks in the last 30 days, newest first."""
    return await owner_of(caller).deliveries(webhook_id, state, cursor, limit)


@router.get(_TEAM + "/deliveries/{delivery_id}")
async def read_delivery(caller: TeamAdminReader, delivery_id: DeliveryId) -> Delivery:
    """One delivery, by its `webhook-id`."""
    return await owner_of(caller).delivery(delivery_id)


@router.post(_TEAM + "/deliveries/{delivery_id}/retry", status_code=202)
async def retry_delivery(caller: TeamAdmin, delivery_id: DeliveryId) -> Delivery:
    """Send a delivery again now, under the same `webhook-id`, whatever its state."""
    return await owner_of(caller).retry(delivery_id)


@router.post(_OPERATOR, status_code=201)
async def create_operator_webhook(caller: Operator, new: NewWebhook) -> CreatedWebhook:
    """Send every team's events to a URL from now on. The signing secret is shown once."""
    return await owner_of(caller).create(new, caller.service.settings.webhooks_allow_private)


@router.get(_OPERATOR)
async def list_operator_webhooks(
    caller: OperatorReader, cursor: TextCursor = "", limit: Limit = DEFAULT_LIMIT
) -> Page[Webhook]:
    """The webhooks that get every team's events."""
    return await owner_of(caller).webhooks(cursor, limit, whole_urls=caller.may(Need.ADMIN))


@router.delete(_OPERATOR + "/{webhook_id}", status_code=204)
async def delete_operator_webhook(caller: Operator, webhook_id: WebhookId) -> None:
    """Delete one of the operator's webhooks with its deliveries, pending ones included."""
    await owner_of(caller).delete(webhook_id)


@router.post(_OPERATOR + "/{webhook_id}/test", status_code=202)
async def send_operator_test_event(caller: Operator, webhook_id: WebhookId) -> Delivery:
    """Queue an event of the type `webhook.test` for one of the operator's webhooks."""
    return await owner_of(caller).send_test(webhook_id)


@router.get(_OPERATOR + "/deliveries")
async def list_operator_deliveries(
    caller: OperatorReader,
    webhook_id: OnlyWebhook = None,
    state: DeliveryState | None = None,
    cursor: TextCursor = "",
    limit: Limit = DEFAULT_LIMIT,
) -> Page[Delivery]:
    """Deliveries to the operator's webhooks in the last 30 days, newest first."""
    return await owner_of(caller).deliveries(webhook_id, state, cursor, limit)


@router.get(_OPERATOR + "/deliveries/{delivery_id}")
async def read_operator_delivery(caller: OperatorReader, delivery_id: DeliveryId) -> Delivery:
    """One of the operator's deliveries, by its `webhook-id`."""
    return await owner_of(caller).delivery(delivery_id)


@router.post(_OPERATOR + "/deliveries/{delivery_id}/retry", status_code=202)
async def retry_operator_delivery(caller: Operator, delivery_id: DeliveryId) -> Delivery:
    """Send one of the operator's deliveries again now, under the same `webhook-id`."""
    return await owner_of(caller).retry(delivery_id)
