"""A team's holds in Redis. Each call runs `redis_store.lua`, or raises `RedisUnavailable`."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from typing import Any, Literal, NamedTuple

import msgspec

from truetally_core.limits.scope import Per, Scope
from truetally_core.meters import Meter
from truetally_core.plans.holds import Claim
from truetally_server.platform.redis import Argument, SharedRedis
from truetally_server.tenants.team import Team

# A provider may take a day over a batch, whose results are read later still.
MAX_TTL_SECONDS = 48 * 3600
MAX_LIVE_HOLDS = 10_000
# Lua's numbers are exact up to here, so a team never holds more at once.
MAX_HELD_UNITS = 2**53
# An amount that no limit judges is cut to this, so that a sum of live holds fits 64 bits.
_MAX_UNJUDGED_UNITS = 2**49

_SCRIPT = files("truetally_server.limits.holds").joinpath("redis_store.lua").read_text("utf-8")
_PARTS = ("holds", "expiries", "released", "sums", "marks")
_encode = msgspec.json.Encoder().encode

Outcome = Literal["granted", "no_room", "full", "other_member", "stale"]


@dataclass(frozen=True, slots=True)
class HoldTicket:
    """Which request a hold is for, whose it is, and how long it lasts."""

    request_id: str
    member: str | None
    # Read before any snapshot, so a hold that had expired by then has its row there, or was late.
    now: float
    ttl_seconds: float
    # The id of a live hold that this one takes over.
    replaces: str | None = None


class TakeResult(NamedTuple):
    outcome: Outcome
    # No live hold has a row up to this commit.
    swept_commit: int
    live_holds: int
    # With `no_room`, the claims that do not fit.
    refused: list[Claim]


class RedisHoldStore:
    """One team's live holds."""

    def __init__(self, redis: SharedRedis, team: Team) -> None:
        self._redis = redis
        # The time of creation tells apart the teams of two databases that share a Redis.
        self.name = f"truetally:holds:{{{team.id}:{team.created_at.timestamp()}}}"

    async def take(
        self, ticket: HoldTicket, units: Mapping[Meter, int], claims: Sequence[Claim], commit: int
    ) -> TakeResult:
        """Keep the hold if all its claims fit beside the live holds.

        All its `units` are kept, so that they also count against a limit or a cap that comes later.
        """
        member = hashlib.sha256((ticket.member or "").encode()).hexdigest()[:20]
        owner_names = {"team": "team", "member": member}
        scopes = [claim.rule.scope for claim in claims]
        sums = [owner_names[each.per] + _sum_suffix(each.meter, each.models) for each in scopes]
        owners: tuple[Per, ...] = ("team", "member") if ticket.member else ("team",)
        amounts = {
            owner_names[per] + _sum_suffix(meter, ()): min(amount, _MAX_UNJUDGED_UNITS)
            for meter, amount in units.items()
            for per in owners
        }
        amounts |= {name: claim.units for name, claim in zip(sums, claims, strict=True)}
        hold = {
            "id": ticket.request_id,
            "member": member,
            "amounts": {name: str(amount) for name, amount in amounts.items()},
            "expires": str(ticket.now + ticket.ttl_seconds),
            "commit": str(commit),
        }
        if ticket.replaces:
            hold["replaces"] = ticket.replaces
        rooms = [
            (name, str(min(claim.room, MAX_HELD_UNITS - claim.units)))
            for name, claim in zip(sums, claims, strict=True)
        ]
        outcome, swept_commit, live_holds, places = await self._call(
            "take",
            *(_encode(hold), ticket.now, _encode(rooms)),
            *(MAX_LIVE_HOLDS, MAX_TTL_SECONDS + 60),
        )
        refused = [claims[place - 1] for place in places]
        return TakeResult(outcome.decode(), swept_commit, live_holds, refused)

    async def list_ids(self) -> tuple[int, list[str]]:
        """Return the serial number of the latest hold, and the request ids of the live ones."""
        serial, ids = await self._call("list")
        return serial, ids.decode().split()

    async def sweep(self, arrivals: Mapping[str, int], upto: int, **searched: int) -> None:
        """Release the holds of these rows. `searched` is `since` or `serial`: see the script."""
        await self._call("sweep", _encode({"arrivals": arrivals, "upto": upto, **searched}))

    async def _call(self, *arguments: Argument) -> Any:
        keys = [f"{self.name}:{part}" for part in _PARTS]
        while True:
            answer = await self._redis.evaluate(_SCRIPT, keys, arguments)
            if answer != b"again":
                return answer


@lru_cache(maxsize=4096)
def _sum_suffix(meter: Meter, models: tuple[str, ...]) -> str:
    """A hold outlives a window, so limits that differ only in theirs share a sum."""
    return f":{Scope(meter, models=models).key}"
