"""Add, edit and remove a plan's further limits, which the plan's page lists."""

from truetally_server.api.permissions import Caller
from truetally_server.console.forms import Form, Posted, checked, nothing_edited
from truetally_server.console.pages.plans import edit_plan_page, stored_limit
from truetally_server.console.plan_changes import change_plan
from truetally_server.console.saving import Change, form_of
from truetally_server.console.visits import OperatorVisit, page_router
from truetally_server.limits.plans import NewLimit, Plan, PlanChange, PlanLimit, read_plan
from truetally_server.platform.errors import invalid, not_found
from truetally_server.platform.fields import Name

router = page_router("/plans/{plan_name}/limits")


@router.post("")
@form_of(edit_plan_page)
async def submit_new_limit(visit: OperatorVisit, plan_name: Name, form: Posted) -> Change:
    plan = await read_plan(visit.caller.service.database, plan_name)
    return await _replace(visit.caller, plan, [*plan.limits, _typed(form, form.name("name"))])


@router.post("/{limit}")
@form_of(edit_plan_page)
async def submit_limit(visit: OperatorVisit, plan_name: Name, limit: Name, form: Posted) -> Change:
    plan = await read_plan(visit.caller.service.database, plan_name)
    old = _find(plan, limit)
    if not (edited := form.edited(stored_limit(old))):
        raise nothing_edited()
    if "meter" in edited and "amount" not in edited:
        raise invalid("amount", "must be given again for another meter")
    new = _typed(form.with_values(stored_limit(old), edited), limit)
    if "models" not in edited:
        new.models = old.models
    return await _replace(visit.caller, plan, [new if x is old else x for x in plan.limits])


@router.post("/{limit}/remove")
@form_of(edit_plan_page)
async def submit_removal(
    visit: OperatorVisit, plan_name: Name, limit: Name, form: Posted
) -> Change:
    plan = await read_plan(visit.caller.service.database, plan_name)
    old = _find(plan, limit)
    return await _replace(visit.caller, plan, [each for each in plan.limits if each is not old])


def _find(plan: Plan, name: str) -> PlanLimit:
    for limit in plan.limits:
        if limit.name == name:
            return limit
    raise not_found("limit", name)


def _typed(form: Form, name: str) -> NewLimit:
    return checked(
        NewLimit,
        name=name,
        amount=form.required_amount("amount", form.text("meter")),
        models=[glob.strip() for glob in form.text("models").split(",") if glob.strip()],
        **{field: form.text(field) for field in ("meter", "window", "per", "enforcement")},
    )


async def _replace(caller: Caller, plan: Plan, limits: list[PlanLimit | NewLimit]) -> Change:
    return await change_plan(caller, plan, checked(PlanChange, limits=[*map(dict, limits)]))
