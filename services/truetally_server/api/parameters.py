"""Path and query parameters that several routes share."""

from typing import Annotated

from fastapi import Path, Query

from truetally_server.platform.fields import NAME_PATTERN, Day, ModelId

TeamName = Annotated[str, Path(pattern=NAME_PATTERN, examples=["starter"])]
ModelInPath = Annotated[ModelId, Path(examples=["new-model-x"])]
Search = Annotated[
    str, Query(max_length=64, pattern=r"^[^\x00]*$", description="Part of a team's name.")
]

_CURSOR_HELP = "The `next` of the page before."
Limit = Annotated[int, Query(ge=1, le=1000, description="The most items on a page.")]
TextCursor = Annotated[str, Query(max_length=256, pattern=r"^[^\x00]*$", description=_CURSOR_HELP)]
NumberCursor = Annotated[int, Query(ge=0, lt=2**62, description=_CURSOR_HELP)]

FromDay = Annotated[
    Day | None, Query(alias="from", description="The first local date. Default: the period's.")
]
ToDay = Annotated[
    Day | None, Query(alias="to", description="The local date after the last. Default: likewise.")
]
