"""The demo's plans and teams. Each team shows one situation, and is named after it."""

from dataclasses import dataclass

PLANS: dict[str, dict[str, object]] = {
    "business": {
        "meter": "saved_tokens",
        "included": 20_000_000,
        "per_seat": 5_000_000,
        "charges": {"fee_usd": 30, "seat_fee_usd": 10, "overage_usd": 2, "overage_per": 1_000_000},
    },
    "growth": {
        "meter": "saved_tokens",
        "included": 10_000_000,
        "per_seat": 2_500_000,
        "enforcement": "hard",
        "member_cap": 6_000_000,
    },
    "budget": {
        "meter": "cost_usd",
        "included": 50,
        "per_seat": 10,
        "limits": [{"name": "daily", "meter": "cost_usd", "window": "day", "amount": 10}],
    },
}


@dataclass(frozen=True)
class DemoTeam:
    """A demo team's settings, and the shape of its traffic."""

    name: str
    story: str
    plan: str
    seats: int
    timezone: str
    weekday_rows: int
    # How far its current period has run, whatever today's date.
    days_into_period: int = 21
    hole_rate: float = 0.02
    # The fail-open rate of the last few days.
    recent_fail_open_rate: float = 0.004
    # On these days before today, every measurement failed.
    unmeasured_days: tuple[int, ...] = ()
    unpriced_rate: float = 0
    top_up: int = 0
    # It attempts no saving, and tags its calls.
    is_spend_only: bool = False


TEAMS = (
    DemoTeam("demo-healthy", "well within its plan", "business", 12, "Europe/Paris", 340),
    DemoTeam(
        "demo-near-limit",
        "close to a hard limit, even after a top-up",
        "growth",
        9,
        "America/New_York",
        258,
        days_into_period=24,
        top_up=5_000_000,
    ),
    DemoTeam(
        "demo-failing-open",
        "its tool began timing out a few days ago",
        "business",
        6,
        "UTC",
        220,
        recent_fail_open_rate=0.38,
    ),
    DemoTeam(
        "demo-poor-coverage",
        "many measurements fail, and on two days all did",
        "budget",
        5,
        "Asia/Tokyo",
        160,
        hole_rate=0.4,
        unmeasured_days=(8, 9),
        unpriced_rate=0.03,
    ),
    DemoTeam(
        "demo-spend-only",
        "tracks spend by tag and tier, and tries to save nothing",
        "budget",
        4,
        "Europe/London",
        90,
        is_spend_only=True,
    ),
    DemoTeam("demo-new", "has sent no rows yet", "business", 3, "UTC", 0),
)
