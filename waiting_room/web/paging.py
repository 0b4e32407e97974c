"""Lists, paged by a number that only grows, so that changing rows cause no gap and no repeat."""

import re
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from pydantic import Field

from waiting_room.errors import InvalidRequest
from waiting_room.model import Output, Query
from waiting_room.web.replies import Reply, json_reply

Item = TypeVar("Item")
Row = TypeVar("Row")

_CURSOR = re.compile(r"c1([0-9a-f]{15})")


class Page(Output, Generic[Item]):
    data: list[Item]
    next_cursor: str | None


class PageQuery(Query):
    cursor: str | None = None
    """The `nextCursor` of the page before."""
    limit: int = Field(100, ge=1, le=1000)

    @property
    def after(self) -> int:
        if not self.cursor:
            return 0
        match = _CURSOR.fullmatch(self.cursor)
        if match is None:
            raise InvalidRequest(("cursor", "is not the nextCursor of an earlier page"))
        return int(match[1], 16)

    @property
    def fetch(self) -> int:
        """One row more than is shown tells whether another page follows."""
        return self.limit + 1

    def split(
        self, rows: Sequence[Row], number_of: Callable[[Row], int]
    ) -> tuple[Sequence[Row], str | None]:
        """Returns the rows to show, and the next cursor."""
        shown = rows[: self.limit]
        return shown, f"c1{number_of(shown[-1]):015x}" if len(rows) > self.limit else None

    def reply(
        self, rows: Sequence[Row], number_of: Callable[[Row], int], item_of: Callable[[Row], Output]
    ) -> Reply:
        shown, cursor = self.split(rows, number_of)
        return json_reply(Page(data=list(map(item_of, shown)), next_cursor=cursor))
