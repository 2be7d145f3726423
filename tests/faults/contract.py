"""The good team's plan, and a plain model of what its rows must come to under it."""

import time
from collections import Counter
from decimal import Decimal
from functools import partial

from tests.faults.soak import SOAK
from tests.support.servers import eventually
from truetally_core.periods import Calendar

PAST_PERIODS = 20 if SOAK else 4
MONTH_SECONDS = 30.44 * 86_400
MODEL, HELD_MODEL = "gpt-5", "claude-opus-4-8"
HELD_CALLS = 3
INCLUDED_TOKENS, TOKENS_FOR_A_CENT, FEE_CENTS = 1000, 100, 3000
PRICE = {"input": "2", "output": "8"}


def _limit(name, meter, window, amount, **more):
    return {"name": name, "meter": meter, "window": window, "amount": amount, **more}


_HARD = {"enforcement": "hard"}
PLAN = {
    "meter": "saved_tokens",
    "included": INCLUDED_TOKENS,
    "limits": [
        _limit("calls", "requests", "week", 10**9, **_HARD),
        _limit("tokens", "billed_tokens", "day", 50_000, per="member"),
        _limit("cost", "cost_usd", "period", "1", models=[MODEL]),
        _limit("held", "requests", "day", HELD_CALLS, per="member", models=["*opus*"], **_HARD),
    ],
    "charges": {"fee_usd": "30", "overage_usd": "0.01", "overage_per": TOKENS_FOR_A_CENT},
}


def calendar_at_noon():
    """Return a calendar in which no day, week or period ends during a run."""
    hours_east = 12 - time.gmtime().tm_hour
    anchor_day = time.gmtime(time.time() - 10 * 86_400).tm_mday
    return Calendar(f"Etc/GMT{-hours_east:+}", anchor_day)


def time_in_period(periods_ago):
    return time.time() - periods_ago * MONTH_SECONDS


def periods_ago(row):
    return round((time.time() - row["ts"]) / MONTH_SECONDS) if "ts" in row else 0


def saved_tokens(row):
    return 0 if row.get("usage_only") else row["counterfactual_input_tokens"] - 600


def cents_due(rows):
    """Return what the past periods and the present one come to together."""
    saved = Counter()
    for row in rows:
        saved[periods_ago(row)] += saved_tokens(row)
    overages = (max(0, tokens - INCLUDED_TOKENS) for tokens in saved.values())
    overage_cents = sum((each + TOKENS_FOR_A_CENT // 2) // TOKENS_FOR_A_CENT for each in overages)
    return (PAST_PERIODS + 1) * FEE_CENTS + overage_cents


def assert_counted(server, team, rows, members):
    """Compare the team's limits, and those of some members, with the present period's rows."""
    rows = [row for row in rows if not periods_ago(row)]
    read = partial(server.ok, "GET", f"{team.path}/quota")
    quota = eventually(read)
    assert (quota["totals"]["rows"], quota["used"]) == (len(rows), sum(map(saved_tokens, rows)))
    input_tokens = sum(row["billed_input_tokens"] for row in rows if row["model"] == MODEL)
    cost = input_tokens * Decimal(PRICE["input"]) / 10**6
    for member in members:
        own = [row for row in rows if row["member"] == member]
        limits = eventually(partial(read, member=member))["limits"]
        assert {limit["name"]: Decimal(limit["used"]) for limit in limits} == {
            "calls": len(rows),
            "tokens": sum(row["billed_input_tokens"] for row in own),
            "cost": cost,
            "held": sum(row["model"] == HELD_MODEL for row in own),
        }, member
