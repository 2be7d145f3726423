from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from truetally_server.platform.fields import Note, RequestBody

DeliveryState = Literal["pending", "delivered", "failed"]
Format = Literal["standard", "slack"]


class NewWebhook(RequestBody):
    url: str = Field(max_length=2000, examples=["https://hooks.example/truetally"])
    label: Note | None = Field(None, examples=["Billing alerts"])
    format: Format = Field("standard", description="`slack` sends a readable line instead.")


class Webhook(BaseModel):
    id: str = Field(examples=["wh_0a1b2c3d4e5f6a7b"])
    url: str = Field(
        description="A viewer sees only its host.", examples=["https://hooks.example/truetally"]
    )
    label: str | None
    format: Format
    created_at: datetime


class CreatedWebhook(Webhook):
    secret: str = Field(description="Shown only here.", examples=["whsec_..."])


class Delivery(BaseModel):
    id: str = Field(
        description="The header `webhook-id`.", examples=["msg_01a2f0c4d5e67f8091a2b3c4d5e6"]
    )
    webhook_id: str = Field(examples=["wh_0a1b2c3d4e5f6a7b"])
    team: str | None = Field(description="Null for the operator's test events.")
    type: str = Field(examples=["quota.threshold_crossed"])
    state: DeliveryState
    attempts: int
    created_at: datetime
    last_attempt_at: datetime | None
    next_attempt_at: datetime | None
    last_status: int | None = Field(description="The endpoint's HTTP status.", examples=[200])
    last_error: str | None
