"""Work through a long list without holding up ingest, which shares the event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# What may be worked through before the event loop gets its turn.
SLICE_ITEMS = 250


async def in_slices(items: list[Item]) -> AsyncIterator[list[Item]]:
    for first in range(0, len(items), SLICE_ITEMS):
        await asyncio.sleep(0)
        yield items[first : first + SLICE_ITEMS]


async def map_in_slices(convert: Callable[[Item], Result], items: list[Item]) -> list[Result]:
    return [convert(item) async for some in in_slices(items) for item in some]
