"""The list of periodic jobs, each given what it needs."""

from dataclasses import replace

import httpx
from starlette.types import ASGIApp

from truetally_server.billing.corrections.late_prices import price_late_rows
from truetally_server.billing.statements.closing import close_due_periods
from truetally_server.billing.stripe.sending import send_stripe_charges
from truetally_server.limits.counters import prune_counters
from truetally_server.limits.current_limits import follow_limits
from truetally_server.limits.plan_edits import finish_plan_edits
from truetally_server.ops.attention.judging import JUDGE_SECONDS, judge_teams
from truetally_server.ops.canary import run_canary
from truetally_server.ops.erasure.members import forget_unused_names
from truetally_server.ops.erasure.teams import finish_erasures
from truetally_server.ops.integrity.sampling import sample_integrity
from truetally_server.ops.retention.purge import purge_rows
from truetally_server.ops.retention.side_tables import prune_side_tables
from truetally_server.platform.scheduler import Job
from truetally_server.service import Service
from truetally_server.tenants.credentials import SYNC_SECONDS
from truetally_server.tenants.saved_forms import prune_saved_forms
from truetally_server.tenants.sessions import prune_sessions
from truetally_server.usage.prices.price_list import refresh_price_list
from truetally_server.usage.totals.rollup import roll_up
from truetally_server.usage.totals.store import prune_recent
from truetally_server.webhooks.delivery import (
    POLL_SECONDS,
    deliver_webhooks,
    resume_postponed_deliveries,
)
from truetally_server.webhooks.dispatch import fan_out_events, prune_webhooks

HOUR = 3600


def periodic_jobs(service: Service, app: ASGIApp) -> list[Job]:
    """Return every job. Names are stored and logged, so they never change."""
    database = service.database
    teams, retention_days = service.teams, service.settings.retention_days
    cipher, allow_private = service.settings.cipher, service.settings.webhooks_allow_private
    # The canary calls the whole application, as a client would.
    own_api = httpx.ASGITransport(app)
    in_every_worker = [
        Job("sync_keys", SYNC_SECONDS, lambda _: service.keys.sync()),
        Job("settle_rate_limits", 0.25, lambda _: service.rate_limiter.settle(None)),
        Job("forget_ended_rate_windows", 60, lambda _: service.rate_limiter.forget_ended()),
        Job("write_fleet_problems", 1, lambda _: service.problems.write_fleet_refusals()),
        Job("sample_queue", 0.5, lambda _: service.writer.sample_queue()),
        # Looking for events is a read, which costs less than the write that elects one worker.
        Job("fan_out_events", POLL_SECONDS, lambda clock: fan_out_events(database, clock)),
        Job(
            "deliver_webhooks",
            POLL_SECONDS,
            lambda clock: deliver_webhooks(database, teams, cipher, clock, allow_private),
        ),
    ]
    elected = [
        Job("roll_up", 5, lambda clock: roll_up(database, clock)),
        Job("price_late_rows", 20, lambda clock: price_late_rows(database, teams, clock)),
        Job(
            "refresh_price_list",
            HOUR,
            lambda clock: refresh_price_list(database, clock, service.settings.price_list_url),
            first_after_seconds=HOUR,
        ),
        Job("follow_limits", 10, lambda clock: follow_limits(database, clock)),
        Job("judge_teams", JUDGE_SECONDS, lambda clock: judge_teams(database, clock)),
        Job("prune_recent", 300, lambda clock: prune_recent(database, clock)),
        Job("run_canary", 30, lambda clock: run_canary(database, service.keys, clock, own_api)),
        Job("prune_sessions", 600, lambda clock: prune_sessions(database, clock)),
        Job("prune_saved_forms", HOUR, lambda clock: prune_saved_forms(database, clock)),
        Job("finish_plan_edits", 60, lambda clock: finish_plan_edits(database, clock)),
        Job("finish_erasures", 30, lambda clock: finish_erasures(database)),
        Job("forget_unused_names", 300, lambda clock: forget_unused_names(database)),
        Job("sample_integrity", 300, lambda clock: sample_integrity(database, teams, clock)),
        Job(
            "resume_postponed_deliveries",
            60,
            lambda clock: resume_postponed_deliveries(database, clock),
        ),
    ]
    irreversible = [
        Job(
            "close_due_periods",
            60,
            lambda clock: close_due_periods(database, service.settings, clock),
        ),
        Job(
            "send_stripe_charges",
            10,
            lambda clock: send_stripe_charges(database, service.settings, clock),
        ),
        Job("purge_rows", HOUR, lambda clock: purge_rows(database, teams, clock, retention_days)),
        Job(
            "prune_side_tables",
            6 * HOUR,
            lambda clock: prune_side_tables(database, clock, retention_days),
        ),
        Job("prune_counters", 6 * HOUR, lambda clock: prune_counters(database, clock)),
        Job("prune_webhooks", HOUR, lambda clock: prune_webhooks(database, clock)),
    ]
    return [
        *(replace(job, in_every_worker=True) for job in in_every_worker),
        *elected,
        *(replace(job, is_irreversible=True) for job in irreversible),
    ]
