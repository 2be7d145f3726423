"""Models that have no price, and the operator's own prices."""

from starlette.responses import Response

from truetally_core.meters import amount_of
from truetally_core.money import RATE_NAMES, usd
from truetally_core.wording import counted
from truetally_server.api.parameters import NumberCursor
from truetally_server.api.permissions import Caller
from truetally_server.billing.corrections.late_prices import price_unpriced_rows
from truetally_server.billing.corrections.price_trials import (
    TRIED_TEAMS,
    TeamTrial,
    models_without_price,
    try_override,
)
from truetally_server.console import wording
from truetally_server.console.effects import (
    Difference,
    Effect,
    bill_rows,
    differences,
    dollars,
    usage_text,
)
from truetally_server.console.forms import Form, Posted, checked
from truetally_server.console.saving import Change, form_of
from truetally_server.console.visits import (
    PAGE_ROWS,
    OperatorReaderVisit,
    OperatorVisit,
    page_router,
    previous_cursor,
)
from truetally_server.platform.errors import Problem
from truetally_server.platform.fields import FIRST_DAY, ModelId, RequestBody
from truetally_server.service import Service
from truetally_server.tenants.team import Team
from truetally_server.usage.prices.lookup import price_in_force
from truetally_server.usage.prices.overrides import (
    NewOverride,
    Override,
    delete_override,
    list_overrides,
    set_override,
)
from truetally_server.usage.prices.rates import ShownPrice

router = page_router("/prices")

RATE_LABELS = {
    "input": "Input",
    "output": "Output",
    "cache_read": "Cache read",
    "cache_write": "Cache write",
    "cache_write_1h": "Cache write, 1 hour",
}
# How long the answer waits for each previewed team's rows. A job prices the rest.
_PRICING_SECONDS = 1
_KEPT = "Rows that have a price keep it."


class _Model(RequestBody):
    model: ModelId


@router.get("")
async def prices_page(visit: OperatorReaderVisit, cursor: NumberCursor = 0) -> Response:
    database = visit.caller.service.database
    return await visit.page(
        "prices.html",
        team=None,
        unpriced=await models_without_price(database, PAGE_ROWS),
        overrides=await list_overrides(database, None, None, cursor, PAGE_ROWS),
        previous=previous_cursor(cursor),
        rate_labels=RATE_LABELS,
        describe=_describe,
    )


@router.post("")
@form_of(prices_page)
async def submit_price(visit: OperatorVisit, form: Posted) -> Change:
    caller, database = visit.caller, visit.caller.service.database
    team, model = await _subject(caller, form)
    typed = {name: form.rate(name) for name in RATE_NAMES}
    new = checked(NewOverride, since=form.optional_day("since"), **typed)
    override, trials = await try_override(
        database, caller.credential, caller.actor, team, model, new
    )
    old = await _rates_now(caller, team, model)
    rates = differences(
        old, dict.fromkeys(old, "its listed proportion, if any") | _describe(override)
    )
    tables = {f"Dollars a million tokens, for {_reach(override)}": rates}
    tables |= {trial.team.name: _trial_rows(trial) for trial in trials}
    effect = Effect(
        f"Set a price for {model}", "Save price", tables, _warnings(trials), _note(trials)
    )
    # Saving locks every team, which a preview need not.
    if effect.is_confirmed_by(form):
        await set_override(database, caller.actor, team, model, new)

    async def price_rows(service: Service) -> list[str]:
        for trial in trials:
            await price_unpriced_rows(
                service.database, service.teams, caller.actor, trial.team, _PRICING_SECONDS
            )
        return []

    message = "The price is saved. Unpriced rows that it covers get it within a few minutes."
    return Change(message, effect, finish=price_rows)


@router.post("/delete")
@form_of(prices_page)
async def submit_deletion(visit: OperatorVisit, form: Posted) -> Change:
    caller, since = visit.caller, form.day("since")
    team, model = await _subject(caller, form)
    row = Difference(team.name if team else "Every team", f"from {since}", "deleted")
    note = f"{_KEPT} New ones get an earlier price of yours, the listed one, or none."
    effect = Effect(f"Delete a price of {model}", "Delete price", {"For": [row]}, note=note)
    if effect.is_confirmed_by(form):
        await delete_override(caller.service.database, caller.actor, team, model, since)
    return Change("The price is deleted.", effect)


async def _subject(caller: Caller, form: Form) -> tuple[Team | None, str]:
    team = await caller.find_team(form.name("team")) if form.text("team") else None
    return team, checked(_Model, model=form.text("model")).model


async def _rates_now(caller: Caller, team: Team | None, model: str) -> dict[str, str]:
    service = caller.service
    try:
        price = await price_in_force(service.database, team, model, service.now())
    except Problem as problem:
        if problem.code != "price_not_found":
            raise
        return {}
    return _describe(price.model_copy(update={"discount_percent": None}))


def _describe(price: ShownPrice) -> dict[str, str]:
    if price.discount_percent:
        return {"Discount": f"{price.discount_percent}%"}
    rates = {label: getattr(price, name) for name, label in RATE_LABELS.items()}
    return {label: dollars(rate) for label, rate in (rates | price.units).items() if rate}


def _reach(override: Override) -> str:
    since = "the first row" if override.since == FIRST_DAY else wording.full_day(override.since)
    return f"{override.team or 'every team'} from {since}"


def _trial_rows(trial: TeamTrial) -> list[Difference]:
    priced = f"{'at least ' if trial.is_partial else ''}{counted(trial.priced_rows, 'row')}"
    meter = trial.after.schedule.allowance()[0].meter
    before, after = (
        {"Used this period": usage_text(amount_of(meter, bill.settlement.used), meter)}
        for bill in (trial.before, trial.after)
    )
    added = {"Priced": priced, "Their cost": wording.money(usd(trial.cost_nanos))}
    rows = [*differences(before, after | added), *bill_rows(trial.before, trial.after)]
    return [row._replace(follows_usage=True) for row in rows]


def _warnings(trials: list[TeamTrial]) -> list[str]:
    return [
        f"The rows of {trial.team.name} still have no price. They need a rate that is not given"
        " here, such as the output's, or are from before this price's first day."
        for trial in trials
        if not trial.priced_rows and not trial.is_partial
    ]


def _note(trials: list[TeamTrial]) -> str:
    notes = [_KEPT]
    if not trials:
        notes.append("No row is waiting for a price of this model.")
    if len(trials) == TRIED_TEAMS:
        notes.append(f"These are the {TRIED_TEAMS} teams with the most rows that wait for it.")
    if any(trial.is_partial for trial in trials):
        notes.append("Where rows were too many to try them all, the figures will rise further.")
    return " ".join(notes)
