"""Lazy creation of the views of tables.sql on a connection, and query results."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from weakref import WeakKeyDictionary

import duckdb
import numpy as np

from eclmap.errors import InputError
from eclmap.store.selection import WEAK_ELPD, Query, Row, Selection


@dataclass(frozen=True)
class QueryResult:
    """A query's result as NumPy columns, which remain valid after the connection closes."""

    columns: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, name: str) -> np.ndarray:
        """Return the column `name`, with NULL as NaN in a numeric column and as None in any other."""
        column = self.columns[name]
        if not np.ma.is_masked(column):
            return np.asarray(column)
        if column.dtype.kind in "fiu":
            return np.ma.filled(column.astype(float), np.nan)
        return np.array(column.tolist(), dtype=object)

    def to_rows(self) -> list[Row]:
        """Return the rows as dictionaries of Python values, with NULL as None."""
        column_values = [column.tolist() for column in self.columns.values()]
        return [dict(zip(self.columns, row, strict=True)) for row in zip(*column_values, strict=True)]


# The views that each connection has, and the values of its variables.
_CONNECTION_STATES: WeakKeyDictionary[duckdb.DuckDBPyConnection, tuple[set[str], dict[str, object]]] = (
    WeakKeyDictionary()
)


class ViewRegistry:
    """The views of one connection. Creating all of them is slow, so each is created on first use."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection
        self._created_names, self._variables = _CONNECTION_STATES.setdefault(connection, (set(), {}))

    def prepare_query(self, selection: Selection, sql: str) -> None:
        """Set the SQL variables from `selection`, and create the views that `sql` references."""
        start, end = selection.window or (None, None)
        variables = {
            "run": selection.run,
            "study": selection.study,
            "study_file": selection.study_file,
            "lmax": selection.lmax,
            "n": selection.n,
            "channel": selection.channel,
            "a": selection.a,
            "b": selection.b,
            "region": selection.region,
            "visit": selection.visit,
            "zones": selection.zones,
            "start": start,
            "end": end,
        }
        for name, value in variables.items():
            if self._variables.get(name) != value:
                self._connection.execute(f'SET VARIABLE "{name}" = ?', [value])
                self._variables[name] = value
        self._create_views(sql)

    def build_relation(self, query: Query) -> duckdb.DuckDBPyRelation:
        """Return `query` as a lazy relation, which is valid only while the connection is open."""
        self.prepare_query(query.selection, query.sql)
        return self._connection.sql(query.sql, params=query.parameters or None)

    def run_query(self, query: Query) -> QueryResult:
        """Run `query` and fetch its whole result."""
        self.prepare_query(query.selection, query.sql)
        return QueryResult(dict(self._connection.execute(query.sql, query.parameters).fetchnumpy()))

    def validate_user_sql(self, sql: str) -> None:
        """Raise InputError unless `sql` is one SELECT. COPY could overwrite even a read-only store."""
        statements = self._connection.extract_statements(sql)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise InputError("Give one read-only query, such as: SELECT * FROM scores")
        if re.search(r"\b(show|information_schema|duckdb_\w+)\b", sql, re.IGNORECASE):
            self._create_views("FROM " + ", FROM ".join(_read_definitions()))

    def _create_views(self, sql: str) -> None:
        for name in re.findall(r"\w+", sql.lower()):
            if name in _read_definitions() and name not in self._created_names:
                self._created_names.add(name)
                definition = _read_definitions()[name]
                # Within a definition, a word such as `points` is a column unless it matches this pattern.
                dependencies = re.findall(r"(?:FROM|JOIN) (\w+)|(\w+)\(", definition)
                self._create_views(" ".join(view or macro for view, macro in dependencies))
                self._connection.execute(definition)


@cache
def _read_definitions() -> dict[str, str]:
    """Return the CREATE statement of each view and macro in tables.sql, by name."""
    text = re.sub(r"--.*", "", Path(__file__).with_name("tables.sql").read_text(encoding="utf-8"))
    text = text.replace("WEAK_ELPD", str(WEAK_ELPD))
    # A query binds every view that it depends on. Binding each at creation too would double the cost.
    text = re.sub(r"CREATE TEMP VIEW \w+", r"\g<0> WITH (DEFER_BINDING)", text)
    return {match[1]: match[0] for match in re.finditer(r"CREATE TEMP \w+ (\w+)[^;]*", text)}


def escape_formulas(relation: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """Return `relation` with an apostrophe before any text that a spreadsheet would run as a formula."""
    formula_pattern = r"^(\s*[=+\-@]|[\t\r])"
    columns = []
    for position, (name, column_type) in enumerate(zip(relation.columns, relation.types, strict=True), 1):
        is_text = column_type.id in ("varchar", "enum", "blob", "union", "variant")
        value = (
            rf"regexp_replace(#{position}::VARCHAR, '{formula_pattern}', '''\1')"
            if is_text
            else f"#{position}"
        )
        header = re.sub(formula_pattern, r"'\1", name).replace('"', '""')
        columns.append(f'{value} AS "{header}"')
    return relation.project(", ".join(columns))
