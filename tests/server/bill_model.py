"""One team's bill, worked out the slow and obvious way. It shares no code with the product."""

from calendar import monthrange
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

DAY_SECONDS = 86_400


def saving(row):
    """None where nothing was measured."""
    if "tokens_after" in row:
        if row.get("tokens_before") is None:
            return None
        raw = row["tokens_before"] - row["tokens_after"]
        if row.get("fail_open") or raw < 10 or raw * 20 < row["tokens_before"]:
            return 0
        delivered = min(row["tokens_before"], row.get("deliverable_tokens", row["tokens_before"]))
        return max(0, delivered - row["tokens_after"])
    if not sent(row) or row.get("counterfactual_input_tokens") is None:
        return None
    return 0 if row.get("fail_open") else row["counterfactual_input_tokens"] - sent(row)


def sent(row):
    return row.get("billed_input_tokens", 0) + row.get("billed_cache_read_tokens", 0)


def totals(rows):
    real = [row for row in rows if not row.get("estimated")]
    savings = [saving(row) for row in real if saving(row) is not None]
    overhead = sum(row.get("overhead_tokens", 0) for row in real)
    unanswered = sum("billed_input_tokens" in row and not sent(row) for row in real)
    return {
        "rows": len(real),
        "measured_rows": len(savings),
        "unanswered_rows": unanswered,
        "hole_rows": len(real) - len(savings) - unanswered,
        "fail_open_rows": sum(row.get("fail_open", False) for row in real),
        "saved_tokens": sum(savings) - overhead if savings or overhead else None,
        "billed_output_tokens": sum(row.get("billed_output_tokens", 0) for row in real),
    }


def used(meter, rows):
    real = [row for row in rows if not row.get("estimated")]
    if meter == "requests":
        return sum(sent(row) > 0 for row in real)
    if meter == "billed_tokens":
        return sum(sent(row) + row.get("billed_output_tokens", 0) for row in real)
    return max(0, totals(rows)["saved_tokens"] or 0)


class Bill:
    def __init__(self, zone, anchor_day, now, plan, retention_days, grace_seconds):
        self.zone, self.anchor_day = ZoneInfo(zone), anchor_day
        self.retention_seconds, self.grace_seconds = retention_days * DAY_SECONDS, grace_seconds
        self.first_open = self.period_at(now)
        self.purged_before = date.min
        # (meter, limit) by the first period that it applies to.
        self.plans = {date.min: plan}
        # Every row that was accepted, with its `day` and `voided`; and those that still hold an id.
        self.rows, self.by_id = [], {}
        # (used, overage) by period, as statements and their adjustments add up so far.
        self.stated = {}
        self.statements = []

    def day_at(self, seconds):
        return datetime.fromtimestamp(seconds, self.zone).date()

    def midnight(self, day):
        return datetime(day.year, day.month, day.day, tzinfo=self.zone).timestamp()

    def period_of(self, day):
        while day.day != min(self.anchor_day, monthrange(day.year, day.month)[1]):
            day -= timedelta(days=1)
        return day

    def period_at(self, seconds):
        return self.period_of(self.day_at(seconds))

    def period_after(self, period):
        return self.period_of(period + timedelta(days=35))

    def counted(self, period=None):
        live = [row for row in self.rows if not row["voided"]]
        return [row for row in live if period in (None, row["period"])]

    def plan_for(self, period):
        return self.plans[max(since for since in self.plans if since <= period)]

    def charge(self, period):
        meter, limit = self.plan_for(period)
        amount = used(meter, self.counted(period))
        return amount, max(0, amount - limit)

    def ingest(self, row, now):
        ts = row.get("ts", now)
        in_range = now - self.retention_seconds <= ts <= now + DAY_SECONDS
        if not in_range or self.day_at(ts) < self.purged_before:
            return "rejected"
        if first := self.by_id.get(row["request_id"]):
            names = (row.keys() | first.keys()) - {"ts", "day", "period", "voided"}
            if not (row.get("member") and first.get("member")):
                names -= {"member"}
            return "duplicate" if all(row.get(n) == first.get(n) for n in names) else "conflict"
        day = self.day_at(min(ts, now))
        self.rows.append({**row, "day": day, "period": self.period_of(day), "voided": False})
        self.by_id[row["request_id"]] = self.rows[-1]
        return "accepted"

    def void(self, request_id):
        """Whether a row was taken out."""
        row = self.by_id.get(request_id)
        if row is None or row["voided"]:
            return False
        row["voided"] = True
        return True

    def change_plan(self, plan, now):
        self.plans[self.period_at(now)] = plan

    def close(self, now):
        while self.midnight(self.period_after(self.first_open)) + self.grace_seconds <= now:
            adjustments = {}
            for period, (was_used, was_over) in self.stated.items():
                self.stated[period] = is_used, is_over = self.charge(period)
                if (is_used, is_over) != (was_used, was_over):
                    adjustments[str(period)] = is_used - was_used, is_over - was_over
            period = self.first_open
            self.stated[period] = self.charge(period)
            limit = self.plan_for(period)[1]
            self.statements.append((str(period), limit, *self.stated[period], adjustments))
            self.first_open = self.period_after(period)

    def purge(self, now):
        mark = min(self.first_open, self.period_at(now - self.retention_seconds - DAY_SECONDS))
        self.purged_before = max(self.purged_before, mark)
        self.by_id = {key: row for key, row in self.by_id.items() if row["day"] >= mark}
