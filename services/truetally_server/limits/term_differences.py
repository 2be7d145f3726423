"""Compare a team's terms before and after a change, for the audit log."""

from datetime import date

from truetally_core.bills.document import step_json
from truetally_core.plans.terms import Terms
from truetally_core.plans.timeline import Timeline

Values = dict[str, object]


def term_differences(before: Timeline, after: Timeline, today: date) -> tuple[Values, Values]:
    """Return the old and the new terms, from each day on which they begin to differ.

    A change on another day than today is named with it, as in "seats from 2027-02-01".
    """
    old: Values = {}
    new: Values = {}
    latest: dict[str, tuple[object, object]] = {}
    for day in sorted({step.day for step in (*before.steps, *after.steps)}):
        was, will_be = _shown(before.terms_on(day)), _shown(after.terms_on(day))
        for field in was:
            pair = was[field], will_be[field]
            if pair[0] != pair[1] and pair != latest.get(field):
                name = field if day == today else f"{field} from {day}"
                old[name], new[name] = pair
            latest[field] = pair
    if old:
        return old, new
    # A change may be scheduled or withdrawn that repeats the terms, and so moves none.
    steps_before, steps_after = ([*map(step_json, each.steps)] for each in (before, after))
    return (
        {"change": [step for step in steps_before if step not in steps_after] or None},
        {"change": [step for step in steps_after if step not in steps_before] or None},
    )


def _shown(terms: Terms) -> Values:
    return {"plan": terms.plan.name, "seats": terms.seats, "status": terms.status}
