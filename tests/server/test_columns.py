import random

from tests.support.servers import sql
from truetally_server.platform.db.columns import Columns, encode_rows

COLUMNS = Columns(label="text", count="bigint", amount="numeric", seconds="float8", flag="bool")
PIECES = [
    '"',
    "\\",
    "{",
    "}",
    "[",
    "]",
    ",",
    " ",
    "'",
    "NULL",
    "null",
    "\\u0041",
    "é",
    "😀",
    "\u200d",
]


def random_rows(chance):
    makers = [
        lambda: "".join(chance.choices(PIECES, k=chance.randrange(6))),
        lambda: chance.randint(-(2**63), 2**63 - 1) >> chance.randrange(64),
        lambda: chance.randint(-(10**30), 10**30),
        lambda: chance.random() * 10 ** chance.randint(-9, 20),
        lambda: chance.random() < 0.5,
    ]
    null_shares = chance.choices([0, 0.5, 1], k=len(makers))
    rows = [
        tuple(
            None if chance.random() < share else make()
            for make, share in zip(makers, null_shares, strict=True)
        )
        for _ in range(chance.randrange(12))
    ]
    return [(label or "", *rest) for label, *rest in rows]


def test_postgres_reads_back_the_values_that_were_encoded(postgres_url):
    chance = random.Random(1)
    for _ in range(40):
        rows = random_rows(chance)
        found = sql(postgres_url, COLUMNS.select("$1"), encode_rows(rows))
        assert list(map(tuple, found)) == rows
