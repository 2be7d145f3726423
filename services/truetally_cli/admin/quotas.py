"""Print one team's quota in full, or every team's as a table."""

from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal

from truetally_cli.admin.formatting import (
    UNITS,
    Json,
    format_amount,
    format_day_range,
    format_time,
    print_list,
)
from truetally_cli.display import (
    NOT_MEASURED,
    is_spend_only,
    money,
    percent,
    print_fields,
    print_totals,
    quality,
    say,
)
from truetally_core.wording import counted, short

_STYLES = {"ok": "green", "warning": "yellow", "exceeded": "red"}
_SHORT_UNITS = {
    "saved_tokens": " saved",
    "billed_tokens": " billed",
    "requests": " reqs",
    "cost_usd": "",
    "saved_usd": " saved",
}
_BLOCKS = {
    "main": "the team's limit is reached",
    "member_cap": "the member's cap is reached",
    "suspended": "the team is suspended",
    "cancelled": "the team is cancelled",
}


def print_quota(quota: Json) -> None:
    """Print a team's or a member's quota, followed by its totals."""
    whose = quota["team"] + (f", member {quota['member']}" if quota["member"] else "")
    plan = f"plan {quota['plan']}, {quota['enforcement']} limit" if quota["plan"] else "no plan"
    say(f"{whose} ({plan})", "bold")
    totals, limit = quota["totals"], quota["limit"]
    state = quota["state"]
    if not quota["allowed"]:
        state = f"{state}, blocked" if state == "exceeded" else "blocked"
    if limit is not None:
        say(
            f"{_bar(quota, 40)} {_format_share(quota['used'], limit)}  {state}",
            _STYLES[quota["state"]],
        )
    if quota["blocked_by"]:
        causes = (_BLOCKS.get(name, f"the limit {name} is reached") for name in quota["blocked_by"])
        say(f"Blocked: {'; '.join(causes)}.", "red")
    used = NOT_MEASURED if _is_all_holes(quota) else _rounded(quota["used"]) + UNITS[quota["meter"]]
    if quota["meter"] == "saved_tokens" and is_spend_only(totals):
        used += f" (these rows only track spend, which is {money(totals['cost_usd'])})"
    elif quota["meter"] == "saved_tokens" and totals["rows"]:
        used += f" ({quality(totals)})"
    elif quota["incomplete"]:
        used += " (incomplete: see `truetally price unpriced`)"
    projected = "too early to say"
    if quota["projected"] is not None:
        share = f" ({_format_share(quota['projected'], limit)})" if limit is not None else ""
        projected = f"{_rounded(quota['projected'])}{share} by the period's end"
    has_ended = datetime.fromisoformat(quota["period"]["end"]) <= datetime.now(UTC)
    remaining = [] if limit is None else [("Remaining", _rounded(quota["remaining"]))]
    runs = [format_day_range(**run) for run in quota.get("counted_days") or ()]
    say()
    print_fields(
        [
            ("Used", used),
            ("Limit", format_amount(limit)),
            *remaining,
            *([] if has_ended else [("Projected", projected)]),
            ("Period", format_day_range(**quota["period"])),
            *([("Counts", f"only the contract's days: {', '.join(runs)}")] if runs else []),
            (
                "Last row",
                format_time(quota["last_row_at"]) + (" UTC" if quota["last_row_at"] else ""),
            ),
        ]
    )
    for further in quota["limits"]:
        say()
        _print_further_limit(further)
    if totals["rows"] or totals["estimated"]["rows"]:
        say()
        print_totals(totals)


def _print_further_limit(limit: Json) -> None:
    whose = "this member" if limit["per"] == "member" else "the team"
    models = f", on {' '.join(limit['models'])}" if limit["models"] else ""
    say(f"{limit['name']} ({limit['enforcement']} limit for {whose}{models})", "bold")
    share = _format_share(limit["used"], limit["limit"])
    say(f"{_bar(limit, 40)} {share}  {limit['state']}", _STYLES[limit["state"]])
    used = f"{_rounded(limit['used'])} of {format_amount(limit['limit'])}{UNITS[limit['meter']]}"
    incomplete = " (incomplete: see `truetally price unpriced`)" if limit["incomplete"] else ""
    first, last = format_day_range(**limit["window"]).split(" through ")
    days = f"on {first}" if first == last else f"from {first} through {last}"
    say(f"{used} {days}{incomplete}")


def print_fleet(quotas: Sequence[Json], as_json: bool) -> None:
    """Print many teams' quotas, one a line."""
    columns = {
        "Team": lambda q: q["team"],
        "": lambda q: "" if q["limit"] is None else _bar(q, 5),
        "Full": lambda q: ("" if q["allowed"] else "!") + _format_share(q["used"], q["limit"]),
        "By end": lambda q: _format_share(q["projected"], q["limit"]),
        "Used/limit": _used_of_limit,
        **({"Other limit": _fullest_further} if any(q["limits"] for q in quotas) else {}),
        "Coverage": lambda q: percent(q["totals"]["coverage"], "-"),
        "Fail-open": lambda q: percent(q["totals"]["fail_open_rate"], "-"),
    }
    print_list(quotas, as_json, columns, empty="No teams.", right=list(columns)[1:])
    if as_json:
        return
    for status in ("active", "suspended", "cancelled"):
        if blocked := sum(not quota["allowed"] and quota["status"] == status for quota in quotas):
            cause = "Blocked by a hard limit" if status == "active" else status.capitalize()
            say(f"! {cause}: {counted(blocked, 'team')}.", "red")
    if any("*" in _used_of_limit(quota) for quota in quotas):
        say("* Requests with no price are left out: see `truetally price unpriced`.", "dim")


def _fullest_further(quota: Json) -> str:
    if not quota["limits"]:
        return "-"
    fullest = max(quota["limits"], key=lambda each: _used_fraction(each["used"], each["limit"]))
    return f"{fullest['name']} {_format_share(fullest['used'], fullest['limit'])}"


def _is_all_holes(quota: Json) -> bool:
    totals = quota["totals"]
    is_savings = quota["meter"] == "saved_tokens"
    return bool(is_savings and totals["saved_tokens"] is None and totals["hole_rows"])


def _used_of_limit(quota: Json) -> str:
    if _is_all_holes(quota):
        return NOT_MEASURED
    totals = quota["totals"]
    if quota["limit"] is None and is_spend_only(totals) and totals["cost_usd"] is not None:
        return f"{_short(totals['cost_usd'])}{'*' if totals['unpriced_rows'] else ''} spent"
    limit = "" if quota["limit"] is None else f"/{_short(quota['limit'])}"
    mark = "*" if quota["incomplete"] else ""
    return f"{_short(quota['used'])}{mark}{limit}{_SHORT_UNITS[quota['meter']]}"


def _used_fraction(amount: int | str, limit: int | str) -> Decimal:
    return Decimal(amount) / Decimal(limit) if Decimal(limit) else Decimal(1)


def _format_share(amount: int | str | None, limit: int | str | None) -> str:
    """Format the share of a limit, rounded down so that 100% means the limit is reached."""
    return (
        "-" if amount is None or limit is None else f"{int(_used_fraction(amount, limit) * 100):,}%"
    )


def _bar(quota: Json, width: int) -> str:
    filled = min(width, int(_used_fraction(quota["used"], quota["limit"]) * width))
    return "█" * filled + "░" * (width - filled)


def _rounded(amount: int | str) -> str:
    return format_amount(amount) if isinstance(amount, int) else money(amount)


def _short(amount: int | str) -> str:
    if isinstance(amount, int):
        return short(amount)
    return (
        f"${short(Decimal(amount))}"
        if Decimal(amount) >= 1000
        else money(amount).removesuffix(".00")
    )
