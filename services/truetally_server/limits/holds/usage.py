"""The `usage` of a hold, which the server prices with the team's own prices."""

from typing import Annotated

from msgspec.structs import replace
from pydantic import Field

from truetally_core.expected_usage import ExpectedUsage
from truetally_core.rows import STANDARD_TIERS
from truetally_server.platform.fields import Identifier, RequestBody, Whole

_Count = Annotated[Whole, Field(ge=0, le=10**12)]


class HoldUsage(RequestBody):
    input_tokens: _Count = Field(0, description="Cached or not.", examples=[9000])
    output_tokens: _Count = Field(0, examples=[1000])
    saved_tokens: _Count = 0
    requests: _Count = Field(1, description="Of a batch, whose other counts are sums.")
    tier: Identifier | None = Field(None, description="As in the row.", examples=["priority"])
    units: dict[Identifier, _Count] = Field(
        default_factory=dict, max_length=32, examples=[{"web_searches": 5}]
    )

    def expected(self) -> ExpectedUsage:
        """Return the same counts as the core's type."""
        tier = self.tier and self.tier.lower()
        return replace(ExpectedUsage(**vars(self)), tier=None if tier in STANDARD_TIERS else tier)
