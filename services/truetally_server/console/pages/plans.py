"""List, create and edit plans."""

import re
from typing import Any

from starlette.responses import Response

from truetally_server.api.parameters import TextCursor
from truetally_server.console.effects import Effect, differences
from truetally_server.console.forms import Form, Posted, checked, nothing_edited, typed_amount
from truetally_server.console.plan_changes import change_plan, describe_limit, describe_plan
from truetally_server.console.saving import Change, form_of
from truetally_server.console.visits import (
    PAGE_ROWS,
    OperatorReaderVisit,
    OperatorVisit,
    page_router,
)
from truetally_server.limits.plans import (
    Plan,
    PlanChange,
    PlanLimit,
    list_plans,
    read_plan,
    store_plan,
)
from truetally_server.platform.fields import Name

router = page_router()

_AMOUNTS = ("included", "per_seat", "member_cap")
_PRICES = ("fee_usd", "seat_fee_usd", "overage_usd")
_CHARGES = (*_PRICES, "overage_per", "savings_percent")
_NEW_PLAN_FIELDS = {
    "meter": "saved_tokens",
    "enforcement": "soft",
    "thresholds": "80, 100",
    "kind": "budget",
    **dict.fromkeys(_AMOUNTS, ""),
    **{f"charges.{name}": "" for name in _CHARGES},
}


@router.get("/plans")
async def plans_page(visit: OperatorReaderVisit, cursor: TextCursor = "") -> Response:
    plans = await list_plans(visit.caller.service.database, cursor, PAGE_ROWS)
    return await visit.page("plans.html", team=None, plans=plans, describe=describe_plan)


@router.get("/new-plan")
async def new_plan_page(visit: OperatorVisit) -> Response:
    return await visit.page("edit_plan.html", team=None, plan=None, stored=_NEW_PLAN_FIELDS)


@router.post("/new-plan")
@form_of(new_plan_page)
async def submit_new_plan(visit: OperatorVisit, form: Posted) -> Change:
    caller, name = visit.caller, form.name("name")
    change = _change_of(form, {field for field in _NEW_PLAN_FIELDS if form.is_edited(field)}, None)
    plan = await store_plan(caller.service.database, caller.actor, name, change, must_be_new=True)
    tables = {"Plan": differences({}, describe_plan(plan))}
    effect = Effect(f"Create the plan {name}", "Create plan", tables, plan.warnings)
    return Change("The plan is created.", effect, then=f"/plans/{name}")


@router.get("/plans/{plan_name}")
async def edit_plan_page(visit: OperatorReaderVisit, plan_name: Name) -> Response:
    plan = await read_plan(visit.caller.service.database, plan_name)
    return await visit.page(
        "edit_plan.html",
        team=None,
        plan=plan,
        facts=describe_plan(plan),
        stored=_stored(plan),
        limits=[(describe_limit(limit), stored_limit(limit)) for limit in plan.limits],
    )


@router.post("/plans/{plan_name}")
@form_of(edit_plan_page)
async def submit_plan(visit: OperatorVisit, plan_name: Name, form: Posted) -> Change:
    plan = await read_plan(visit.caller.service.database, plan_name)
    if not (edited := form.edited(_stored(plan))):
        raise nothing_edited()
    return await change_plan(visit.caller, plan, _change_of(form, edited, plan))


def stored_limit(limit: PlanLimit) -> dict[str, str]:
    """Return the value that each field of a further limit is shown with."""
    return dict(limit) | {"amount": typed_amount(limit.amount), "models": ", ".join(limit.models)}


def _stored(plan: Plan) -> dict[str, str]:
    """Return the value that each field of a plan is shown with."""
    stored = _NEW_PLAN_FIELDS | {
        "meter": plan.meter,
        "enforcement": plan.enforcement,
        "thresholds": ", ".join(map(str, plan.thresholds)),
        **{name: typed_amount(getattr(plan, name)) for name in _AMOUNTS},
    }
    if plan.per_seat in (0, "0"):
        stored["per_seat"] = ""
    if charges := plan.charges:
        prices = {name: typed_amount(getattr(charges, name)) for name in _PRICES}
        prices |= {"savings_percent": charges.savings_percent}
        # With no overage, the stored 1 must not pass for a choice when a price is typed.
        if charges.overage_usd != "0":
            prices["overage_per"] = typed_amount(charges.overage_per)
        stored["kind"] = "contract"
        stored |= {f"charges.{name}": text for name, text in prices.items() if text.strip("$0")}
    return stored


def _change_of(form: Form, edited: set[str], plan: Plan | None) -> PlanChange:
    """Return the edited fields as a change."""
    meter = form.text("meter")
    fields: dict[str, Any] = {name: form.text(name) for name in edited & {"meter", "enforcement"}}
    fields |= {name: form.amount(name, meter) for name in _AMOUNTS if name in edited}
    if "per_seat" in edited:
        fields["per_seat"] = fields["per_seat"] or 0
    if "thresholds" in edited:
        fields["thresholds"] = re.findall(r"[^\s,%]+", form.text("thresholds"))
    if any(name == "kind" or name.startswith("charges.") for name in edited):
        # The charges are replaced as a whole, so those that were not edited are the stored ones.
        whole = form.with_values(_stored(plan) if plan else {}, edited)
        fields["charges"] = _charges(whole, meter) if whole.text("kind") == "contract" else None
    return checked(PlanChange, **fields)


def _charges(form: Form, meter: str) -> dict[str, str]:
    charges = {name: form.dollars(f"charges.{name}") for name in _PRICES} | {
        "overage_per": form.amount("charges.overage_per", meter),
        "savings_percent": form.text("charges.savings_percent").rstrip("% "),
    }
    return {name: value for name, value in charges.items() if value}
