"""Make a copy of an SDK client that records its billed calls.

Every call of both SDKs goes through the client's public `post` or `get`, including helpers such as
`stream`, `parse` and the tool runner. The copy is of a subclass that overrides those two, so it
keeps its type, and the copies that `with_options` makes record their calls too.
"""

import asyncio
import inspect
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, TypeAlias, TypeVar, cast

from anyio import to_thread

from truetally.background import EXIT_SECONDS
from truetally.errors import ConfigurationError
from truetally.hosts import is_sdk_class, provider_of
from truetally.sdk.batches import Submission
from truetally.sdk.call import Metering
from truetally.sdk.endpoints import BILLED_PATHS
from truetally.sdk.exchange import Exchange
from truetally.sdk.stored_results import is_anthropic_batch_results, observer_for
from truetally_core.formats.usage_names import extractors_for

Sdk = TypeVar("Sdk")
# Takes the request and the response of one successful HTTP attempt.
_AttemptObserver: TypeAlias = Callable[[Any, Any], None]


def wrap(sdk_client: Sdk, metering: Metering) -> Sdk:
    """Return the recording copy of the client, or raise `ConfigurationError`."""
    sdk_class = type(sdk_client)
    if not any(map(is_sdk_class, sdk_class.__mro__)) or not hasattr(sdk_client, "post"):
        name = sdk_class.__name__
        raise ConfigurationError(f"expected a client of anthropic or openai, not {name}")
    if isinstance(sdk_client, _Wrapped):
        raise ConfigurationError("this client is wrapped already, and would count each call twice")
    if metering.edit is not None and not callable(metering.edit):
        raise ConfigurationError("edit must be a function from a request's body to another")
    client = cast(Any, sdk_client)
    is_async = inspect.iscoroutinefunction(client.post)
    if inspect.iscoroutinefunction(metering.edit) and not is_async:
        raise ConfigurationError("an async edit needs an async client")
    # Loading these is slow, so it is done now and not in the middle of the first response.
    extractors_for(None)
    if metering.recorder.needs_holds():
        metering.recorder.runtime.hold_taker()
    shared = {"_given_metering": metering, "_sdk_class": sdk_class, "_probes": set()}
    bases = (_WrappedAsync if is_async else _WrappedSync, sdk_class)
    return cast(Sdk, _copy_as(type(sdk_class.__name__, bases, shared), client))


def _copy_as(kind: type, client: Any, **options: object) -> Any:
    """Copy the client into another class. An SDK's `copy` keeps the class of what it copies."""
    template: Any = object.__new__(kind)
    vars(template).update(vars(client))
    return template.copy(**options)


class _Wrapped:
    _given_metering: ClassVar[Metering]
    _sdk_class: ClassVar[type]

    @cached_property
    def _metering(self) -> Metering:
        """The settings with this copy's own host, since `with_options` can change that."""
        given = self._given_metering
        return replace(given, labels={"provider": provider_of(self), **given.labels})

    @cached_property
    def _probe_client(self) -> Any:
        return _copy_as(self._sdk_class, self, max_retries=0)

    def _exchange(self, path: str, arguments: dict[str, Any]) -> Exchange | None:
        if path not in BILLED_PATHS or not isinstance(arguments.get("body"), dict):
            return None
        return Exchange(self._metering, path, arguments)

    def _sender(self, exchange: Exchange) -> Any:
        """Return the unwrapped client that sends the request.

        Anthropic's middleware can make several billed requests for one call, and hide their usage.
        """
        if getattr(self, "middleware", None):
            return self._observing_attempts(exchange.observe_attempt)
        return super()

    def _fetcher(self, path: str) -> tuple[Any, Callable[[object], None]]:
        """Return the unwrapped client for any other request, and what watches its result."""
        observer = observer_for(self._metering, path)
        if observer and is_anthropic_batch_results(path):
            # The SDK starts to read these results before it returns them.
            return self._observing_attempts(lambda _, response: observer(response)), _ignore
        return super(), observer or _ignore

    def _observing_attempts(self, observer: _AttemptObserver) -> Any:
        """Return an unwrapped copy whose innermost middleware tells the observer of each answer."""

        def observed(request: Any, response: Any) -> Any:
            if response.http_response.is_success:
                observer(request, response)
            return response

        def middleware(request: Any, call_next: Any) -> Any:
            return observed(request, call_next(request))

        async def async_middleware(request: Any, call_next: Any) -> Any:
            return observed(request, await call_next(request))

        innermost = async_middleware if isinstance(self, _WrappedAsync) else middleware
        return _copy_as(self._sdk_class, self, middleware=[*cast(Any, self).middleware, innermost])


def _ignore(result: object) -> None:
    pass


class _WrappedSync(_Wrapped):
    _probes: ClassVar[set[threading.Thread]]

    def get(self, path: str, **arguments: Any) -> Any:
        return self._fetch("get", path, arguments)

    def post(self, path: str, **arguments: Any) -> Any:
        if Submission.is_needed(self._metering, path, arguments):
            return self._submit_batch(path, Submission(self._metering, arguments))
        if (exchange := self._exchange(path, arguments)) is None:
            return self._fetch("post", path, arguments)
        exchange.edit()
        exchange.check_limits()
        if exchange.needs_sizing():
            exchange.sizer(self._probe_client).start_in_thread(self._probes)
        with exchange.sending() as edited:
            return exchange.observed(self._sender(exchange).post(path, **edited))

    def close(self) -> None:
        """Give the probes a moment to end, since they share the client's connections, and close."""
        deadline = time.monotonic() + EXIT_SECONDS
        for thread in self._probes.copy():
            if thread.is_alive():
                thread.join(max(0, deadline - time.monotonic()))
        cast(Any, super()).close()

    def _submit_batch(self, path: str, batch: Submission) -> Any:
        file = None
        if batch.file_id:
            with suppress(Exception):
                file = self._probe_client.files.content(batch.file_id).content
        with batch.sending():
            batch.check_limits(file)
            return batch.observed(cast(Any, super()).post(path, **batch.arguments))

    def _fetch(self, method: str, path: str, arguments: dict[str, Any]) -> Any:
        client, observe = self._fetcher(path)
        observe(result := getattr(client, method)(path, **arguments))
        return result


class _WrappedAsync(_Wrapped):
    _probes: ClassVar[set["asyncio.Task[None]"]]

    async def get(self, path: str, **arguments: Any) -> Any:
        return await self._fetch("get", path, arguments)

    async def post(self, path: str, **arguments: Any) -> Any:
        if Submission.is_needed(self._metering, path, arguments):
            return await self._submit_batch(path, Submission(self._metering, arguments))
        if (exchange := self._exchange(path, arguments)) is None:
            return await self._fetch("post", path, arguments)
        await exchange.edit_async()
        await exchange.check_limits_async()
        if exchange.needs_sizing():
            exchange.sizer(self._probe_client).start_in_task(self._probes)
        with exchange.sending() as edited:
            return exchange.observed(await self._sender(exchange).post(path, **edited))

    async def close(self) -> None:
        """Give the probes a moment to end, since they share the client's connections, and close."""
        if probes := self._probes.copy():
            await asyncio.wait(probes, timeout=EXIT_SECONDS)
        await cast(Any, super()).close()

    async def _submit_batch(self, path: str, batch: Submission) -> Any:
        file = None
        if batch.file_id:
            with suppress(Exception):
                file = (await self._probe_client.files.content(batch.file_id)).content
        with batch.sending():
            await to_thread.run_sync(batch.check_limits, file)
            return batch.observed(await cast(Any, super()).post(path, **batch.arguments))

    async def _fetch(self, method: str, path: str, arguments: dict[str, Any]) -> Any:
        client, observe = self._fetcher(path)
        observe(result := await getattr(client, method)(path, **arguments))
        return result
