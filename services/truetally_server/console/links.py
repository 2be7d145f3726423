"""Links that keep a page's period, filters and sorting."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlencode

Direction = Literal["asc", "desc"]


@dataclass(frozen=True, slots=True)
class Link:
    """A path and its query, which a template writes out as a URL."""

    path: str
    query: Mapping[str, object]

    def to(self, path: str) -> "Link":
        """Return a link to another page, with the same query."""
        return Link(path, self.query)

    def having(self, name: str, value: object) -> "Link":
        """Return the link with one parameter set, or removed by None."""
        return Link(self.path, {**self.query, name: value})

    def __str__(self) -> str:
        given = {name: value for name, value in self.query.items() if value not in (None, "")}
        return f"{self.path}?{urlencode(given)}" if given else self.path


@dataclass(frozen=True, slots=True)
class Sorting:
    """The column that a table is sorted by, and the page that shows it."""

    page: Link
    column: str
    direction: Direction | None = None

    @property
    def is_ascending(self) -> bool:
        """Whether the least comes first. Unless asked, that is so only for names."""
        return self.direction == "asc" if self.direction else self.column == "name"

    @property
    def link(self) -> Link:
        """The page as it is sorted now."""
        return self.page.having("sort", self.column).having("order", self.direction)

    def by(self, column: str) -> Link:
        """Return the link that sorts by a column, or turns the order round if it does already."""
        reverse: Direction = "desc" if self.is_ascending else "asc"
        return Sorting(self.page, column, reverse if column == self.column else None).link
