"""Close the good team's past periods one by one during a fault, and check its items in Stripe.

A server looks for due periods once a minute, and then closes them all. So a further replica, in
this process, has a clock that steps through the months. It and the servers race to send the items.
"""

import secrets
import time
from contextlib import suppress
from decimal import Decimal

from tests.faults import contract
from tests.faults.soak import SOAK
from tests.server.in_process import in_process
from tests.support.servers import eventually
from truetally_server.billing.statements.closing import close_due_periods
from truetally_server.billing.stripe.sending import send_stripe_charges
from truetally_server.platform.errors import Unavailable

PAUSE_SECONDS = 4 if SOAK else 1
CUSTOMER = "cus_good"


class Closing:
    def __init__(self, database_url, stripe):
        self._database_url, self._stripe = database_url, stripe
        self.team_name = f"team-{secrets.token_hex(4)}"
        self._path = f"/v1/teams/{self.team_name}"
        stripe.customers.add(CUSTOMER)
        stripe.faults.extend([None, "answer_lost", None, "request_lost"] * contract.PAST_PERIODS)

    def create_team(self):
        """Put the team on its contract from the first day of its first period."""
        calendar = contract.calendar_at_noon()
        first = calendar.period_at(contract.time_in_period(contract.PAST_PERIODS))
        terms = {"timezone": calendar.timezone, "anchor_day": calendar.anchor_day}
        terms |= {"plan": self.team_name, "stripe_customer": CUSTOMER}
        with self._replica() as app:
            # Redis tells apart the teams of two databases by their times of creation.
            app.now = calendar.midnight(first.start).timestamp() + time.time() % 3600
            app.request("PUT", f"/v1/plans/{self.team_name}", contract.PLAN)
            app.request("PUT", self._path, terms)
            app.request("PUT", f"{self._path}/prices/{contract.MODEL}", contract.PRICE)

    def run_until(self, stopped):
        periods_ago = contract.PAST_PERIODS
        with self._replica() as app:
            while not stopped.wait(PAUSE_SECONDS):
                with suppress(Unavailable):
                    app.now = contract.time_in_period(periods_ago - 1)
                    app.job(close_due_periods)
                    periods_ago = max(1, periods_ago - 1)
                    app.now = time.time()
                    app.job(send_stripe_charges)

    def prove(self, rows):
        """Close the present period too, which settles every late row, and send all that waits."""
        with self._replica() as app:
            app.now = contract.time_in_period(-1)
            app.job(close_due_periods)

            def all_are_sent():
                # Past the pause after a failure, and past the claim of a server that was killed.
                app.now += 3600
                app.job(send_stripe_charges)
                states = app.request("GET", "/v1/stripe", team=self.team_name)["states"]
                assert list(states) == ["sent"]
                return True

            self._stripe.faults.clear()
            eventually(all_are_sent)
            statements = app.request("GET", f"{self._path}/statements")["items"]
        assert len(statements) == contract.PAST_PERIODS + 1
        cents = [Decimal(line["amount_usd"]) * 100 for each in statements for line in each["lines"]]
        assert self._stripe.amounts(CUSTOMER) == sorted(cents), "a line has no item, or has two"
        assert sum(cents) == contract.cents_due(rows)
        return len(cents)

    def _replica(self):
        return in_process(self._database_url, retention_days=20_000, **self._stripe.settings)
