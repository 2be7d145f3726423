"""Two servers on one database, used as if they were one."""

import itertools
import os

from tests.support.servers import Server

REPLICATED = bool(os.environ.get("TRUETALLY_TEST_REPLICAS"))


class Replicas(Server):
    """Calls through `http` alternate between the two; `url` and `process` are the first's."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self._second = Server(*arguments, **options)
        self._ports = itertools.cycle([self.port, self._second.port])

    def _balance(self, request):
        request.url = request.url.copy_with(port=next(self._ports))

    def launch(self):
        self._second.settings = self.settings
        self._second.launch()
        return super().launch()

    def wait_until_ready(self):
        self._second.wait_until_ready()
        self.http.event_hooks = {}
        super().wait_until_ready()
        self.http.event_hooks = {"request": [self._balance]}
        return self

    def stop(self):
        self._second.stop()
        super().stop()

    def kill(self):
        self._second.kill()
        super().kill()

    @property
    def log(self):
        return super().log + self._second.log


def deployment(*arguments, alone=False, **options):
    """A `Server`, or two if the run asks for replicas. `alone` is for a test of one's own state."""
    return (Replicas if REPLICATED and not alone else Server)(*arguments, **options)
