"""Rules of the server's layers that import-linter cannot see. See docs/architecture.md."""

import ast
import re
from collections import defaultdict
from pathlib import Path

import pytest

import truetally_server

SOURCE = Path(truetally_server.__file__).parent
SCHEMA = "".join(path.read_text() for path in sorted(SOURCE.rglob("*.sql")))
LAST_STEPS = {name: step for step, name in re.findall(r"(CREATE|DROP) TABLE (\w+)", SCHEMA)}
TABLES = {"migrations", *(name for name, step in LAST_STEPS.items() if step == "CREATE")}
SQL = re.compile(r"\b(SELECT|INSERT INTO|UPDATE \S+ .*SET|DELETE FROM|LOCK TABLE)\b", re.DOTALL)
QUERY_METHODS = {"execute", "executemany", "fetch", "fetchrow", "fetchval"}
# A table that is only known at run time shows as "{}".
WRITE = re.compile(
    r"\b(?:INSERT INTO|DELETE FROM|TRUNCATE|(?<!DO )(?<!FOR )(?<!KEY )UPDATE)\s+(\w+|{})"
)
ANY_TABLE = "{}"

# The modules that may write a table besides its own.
EXCEPTIONS = {
    # One statement stores rows and takes their commit number.
    "ingest/store.py": {"booked_rows", "team_state"},
    # Erasure deletes from every table that has a team's rows.
    "ops/erasure/teams.py": {ANY_TABLE},
    # A change of the secret key rewrites every encrypted column.
    "platform/db/stored_secrets.py": {"signing_keys", "webhook_endpoints"},
    # Its callers count as the writers.
    "platform/db/batches.py": {ANY_TABLE},
}


def strings_in(node):
    """Yield each string, with "{}" for what an f-string fills in."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(
            part.value if isinstance(part, ast.Constant) else "{}" for part in node.values
        )
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    else:
        for child in ast.iter_child_nodes(node):
            yield from strings_in(child)


def calls_in(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            yield ast.unparse(node.func).rpartition(".")[2], node.args


def has_sql(tree):
    return any(map(SQL.search, strings_in(tree))) or any(
        name in QUERY_METHODS for name, _ in calls_in(tree)
    )


def tables_written(tree):
    tables = {table for text in strings_in(tree) for table in WRITE.findall(text)}
    for name, arguments in calls_in(tree):
        if name == "delete_in_batches":
            table = arguments[1]
            tables.add(table.value if isinstance(table, ast.Constant) else ANY_TABLE)
        elif name in ("copy_to_table", "copy_records_to_table"):
            tables.add(arguments[0].value)
        elif name == "partial" and ast.unparse(arguments[0]) == "delete_in_batches":
            tables.add(ANY_TABLE)
    # Such a statement is taken to write every table whose name the module holds as a string.
    if ANY_TABLE in tables and (named := TABLES.intersection(strings_in(tree))):
        return tables - {ANY_TABLE} | named
    return tables


@pytest.fixture(scope="module")
def modules():
    paths = SOURCE.rglob("*.py")
    return {path.relative_to(SOURCE).as_posix(): ast.parse(path.read_text()) for path in paths}


def test_routes_and_pages_hold_no_sql(modules):
    with_sql = {name for name, tree in modules.items() if has_sql(tree)}
    assert "platform/scheduler.py" in with_sql
    outer = {name for name in with_sql if name.startswith(("api/", "console/"))}
    assert outer == set()


def test_each_table_has_one_module_that_writes_it(modules):
    writers = defaultdict(list)
    for name, tree in modules.items():
        tables, excepted = tables_written(tree), EXCEPTIONS.get(name, set())
        assert excepted <= tables, f"{name} no longer needs its exception."
        for table in tables - excepted:
            writers[table].append(name)
    assert writers.pop(ANY_TABLE, []) == [], "Name the table in the statement."
    assert {table: names for table, names in writers.items() if len(names) > 1} == {}
    assert set(writers) == TABLES
