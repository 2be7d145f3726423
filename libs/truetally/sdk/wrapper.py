"""Make a measured copy of an SDK client.

Every call of both SDKs goes through the client's public `post`, helpers such as `stream`, `parse`
and the tool runner included. The copy is of a subclass that overrides it, so it keeps its type
and `with_options` keeps it measured.
"""

import asyncio
import inspect
import threading
import time
from functools import cached_property
from typing import Any, ClassVar, TypeVar, cast

from truetally.background import EXIT_SECONDS
from truetally.errors import ConfigurationError
from truetally.sdk.call import Metering
from truetally.sdk.exchange import PROBES, Exchange

Sdk = TypeVar("Sdk")


def wrap(sdk_client: Sdk, metering: Metering) -> Sdk:
    sdk_class = type(sdk_client)
    packages = {base.__module__.partition(".")[0] for base in sdk_class.__mro__}
    if not packages & {"anthropic", "openai"} or not hasattr(sdk_client, "post"):
        name = sdk_class.__name__
        raise ConfigurationError(f"expected a client of anthropic or openai, not {name}")
    if isinstance(sdk_client, _Measured):
        raise ConfigurationError("this client is wrapped already, and would count each call twice")
    if not callable(metering.edit):
        raise ConfigurationError("edit must be a function from a request's body to another")
    client = cast(Any, sdk_client)
    is_async = inspect.iscoroutinefunction(client.post)
    if inspect.iscoroutinefunction(metering.edit) and not is_async:
        raise ConfigurationError("an async edit needs an async client")
    shared = {"_metering": metering, "_sdk_class": sdk_class, "_probes": set()}
    bases = (_MeasuredAsync if is_async else _MeasuredSync, sdk_class)
    return cast(Sdk, _copy_as(type(sdk_class.__name__, bases, shared), client))


def _copy_as(kind: type, client: Any, **options: object) -> Any:
    """An SDK's `copy` makes an instance of its own class, with resources bound to that."""
    template: Any = object.__new__(kind)
    vars(template).update(vars(client))
    return template.copy(**options)


class _Measured:
    _metering: ClassVar[Metering]
    _sdk_class: ClassVar[type]

    @cached_property
    def _probing_client(self) -> Any:
        return _copy_as(self._sdk_class, self, max_retries=0)

    def _exchange(self, path: str, arguments: dict[str, Any]) -> Exchange | None:
        if path not in PROBES or not isinstance(arguments.get("body"), dict):
            return None
        return Exchange(self._metering, self._probing_client, path, arguments)


class _MeasuredSync(_Measured):
    _probes: ClassVar[set[threading.Thread]]

    def post(self, path: str, **arguments: Any) -> Any:
        post = cast(Any, super()).post
        if (exchange := self._exchange(path, arguments)) is None:
            return post(path, **arguments)
        exchange.edit()
        exchange.size_in_thread(self._probes)
        with exchange.sending() as edited:
            return exchange.observed(post(path, **edited))

    def close(self) -> None:
        """Probes share the client's connections, so they get a moment to end."""
        deadline = time.monotonic() + EXIT_SECONDS
        for thread in self._probes.copy():
            if thread.is_alive():
                thread.join(max(0, deadline - time.monotonic()))
        cast(Any, super()).close()


class _MeasuredAsync(_Measured):
    _probes: ClassVar[set["asyncio.Task[None]"]]

    async def post(self, path: str, **arguments: Any) -> Any:
        post = cast(Any, super()).post
        if (exchange := self._exchange(path, arguments)) is None:
            return await post(path, **arguments)
        await exchange.edit_async()
        exchange.size_in_task(self._probes)
        with exchange.sending() as edited:
            return exchange.observed(await post(path, **edited))

    async def close(self) -> None:
        if probes := self._probes.copy():
            await asyncio.wait(probes, timeout=EXIT_SECONDS)
        await cast(Any, super()).close()
