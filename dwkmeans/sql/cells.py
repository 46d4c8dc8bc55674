"""SQL that reads a column as the library does: a number with its transforms, or the number of a level."""

import math

import numpy as np
from sqlglot import Dialect, exp

from dwkmeans.model.schema import UNBOUNDED, Cells, Column, Kind, Role, Schema, Span, level_key
from dwkmeans.scan.arrangement import COUNT_TOTAL
from dwkmeans.sources.categories import NEVER_LEVELS
from dwkmeans.sql.terms import LARGEST, Term, case, double, number, squared, text, times, total

SPACE = "[ \\t\\r\\n\u00a0\u202f]"
DIGITS = "([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]+)?"


class CellReader:
    def __init__(self, schema: Schema, dialect: str) -> None:
        self._schema, self._dialect = schema, dialect

    def transformed(self, column: Column, normalize: str | None, row_size: Term) -> Term:
        """NULL for a missing cell. NaN is missing too: every database puts it outside any range."""
        value, (fence, cap, log) = self._number(column), column.transform
        is_usable = self._is_usable(column, value, fence)
        if normalize:
            value = exp.Div(
                this=value,
                expression=exp.Coalesce(this=exp.Nullif(this=row_size, expression=number(0)), expressions=[number(1)]),
            )
            value = exp.Ln(this=total([number(1), value])) if normalize == "log" else value
        for limit, nearer in zip(cap, ("GREATEST", "LEAST"), strict=True):
            value = exp.func(nearer, value, number(limit)) if math.isfinite(limit) else value
        if log:
            value = exp.Asinh(this=(value - number(float(log.origin))) * number(float(1 / log.unit)))
        return case([(is_usable, value)])

    def row_size(self, schema: Schema, normalize: str) -> Term:
        """What `normalize` divides a row by."""
        numbers = [
            (column, self._number(column))
            for column in schema.features
            if column.role is Role.FEATURE and not column.is_category
        ]
        cells = [case([(self._is_usable(column, value, UNBOUNDED), value)], number(0)) for column, value in numbers]
        if normalize == "unit":
            return exp.Sqrt(this=total([*map(squared, cells)]))
        return times(1 / COUNT_TOTAL, exp.paren(total(cells), copy=False))

    def _stored(self, column: Column) -> Term:
        if not column.vector:
            return exp.column(column.name, quoted=True)
        first = Dialect.get_or_raise(self._dialect).INDEX_OFFSET
        name, place = column.vector
        return exp.Bracket(
            this=exp.column(name, quoted=True), expressions=[exp.convert(first + place)], offset=first or None
        )

    def _is_usable(self, column: Column, value: Term, fence: Span) -> Term:
        is_inside = value.between(*(number(limit) for limit in np.clip(fence, -LARGEST, LARGEST)))
        return (
            exp.and_(is_inside, value.isin(*map(number, codes)).not_()) if (codes := self._codes(column)) else is_inside
        )

    def spelling(self, column: Column) -> Term:
        """A category's text, with no stray spaces, and a whole number with no decimals."""
        whole = self._replaced(
            exp.cast(self._stored(column), "TEXT"), "^ *(-?[0-9]+)[.]0+ *$", "$1" if self._dialect == "spark" else "\\1"
        )
        return exp.Trim(this=self._replaced(whole, f"{SPACE}+", " "))

    def level(self, column: Column, spelling: Term) -> Term:
        numbers = {word: exp.null() for word in self._schema.missing_words} | {
            level: exp.convert(at) for at, level in enumerate(column.levels)
        }
        branches = [
            (text(spelt), value) for word, value in numbers.items() if "\0" not in word for spelt in _lowered(word)
        ]
        level = case(branches, exp.convert(len(column.levels)), of=exp.Lower(this=spelling.copy()))
        # With IN, DuckDB would join, and lose the order of the rows.
        return case(
            [(text(word), exp.null()) for word in NEVER_LEVELS],
            level,
            of=exp.Coalesce(this=spelling.copy(), expressions=[text("")]),
        )

    def _number(self, column: Column) -> Term:
        cell = self._stored(column)
        if column.kind is Kind.DATE:
            return self._seconds(cell if column.cells is Cells.PLAIN else exp.cast(cell, "TIMESTAMP"))
        if column.cells is Cells.PLAIN:
            return double(cell)
        if column.cells is Cells.BOOLEANS:
            return double(exp.cast(cell, "INT"))
        return self._parsed(exp.Lower(this=exp.cast(cell, "TEXT")), has_comma=column.cells is Cells.TEXT_WITH_COMMA)

    def _seconds(self, date: Term) -> Term:
        if self._dialect == "bigquery":
            return double(exp.UnixSeconds(this=exp.cast(date, "TIMESTAMPTZ")))
        return double(exp.TimeToUnix(this=date))

    def _parsed(self, written: Term, *, has_comma: bool) -> Term:
        """The first number in a text such as ($1,200.50), with its sign."""
        plain = self._replaced(written, f"[{'.' if has_comma else ','}']|{SPACE}", "")
        plain = self._replaced(plain, ",", ".") if has_comma else plain
        if self._dialect == "postgres":
            digits: Term = exp.Anonymous(this="SUBSTRING", expressions=[plain, text(f"({DIGITS})")])
        else:
            digits = exp.RegexpExtract(this=plain, expression=text(f"({DIGITS})"), group=exp.convert(1))
        size = double(exp.Nullif(this=digits, expression=text("")))
        is_marked = written.isin(*(text(word.lower()) for word in ("", *self._schema.missing_words)))
        is_negative = self._matches(plain, "^([^0-9]*[-−(].*|.*[0-9]-[^0-9]*)$")
        return case([(is_marked, exp.null()), (is_negative, -size)], size)

    def _codes(self, column: Column) -> list[float]:
        """Each also as a column of float32 holds it."""
        codes = [code for code in self._schema.missing_codes if abs(code) < LARGEST and column.kind is Kind.NUMBER]
        with np.errstate(over="ignore"):
            return sorted(each for each in {*codes, *np.array(codes, np.float32).tolist()} if math.isfinite(each))

    def _replaced(self, value: Term, pattern: str, replacement: str) -> Term:
        everywhere = text("g") if self._dialect == "duckdb" else None  # SQLGlot sees to the others
        return exp.RegexpReplace(
            this=value, expression=text(pattern), replacement=text(replacement), modifiers=everywhere
        )

    @staticmethod
    def _matches(value: Term, whole_pattern: str) -> Term:
        return exp.RegexpLike(this=value, expression=text(whole_pattern))


def _lowered(level: str) -> list[str]:
    """What LOWER may make of it. A database in the C locale lowers only A to Z."""
    level = " ".join(level.split())
    in_ascii = (spelling.encode().lower().decode() for spelling in (level, level.upper(), level.capitalize()))
    return sorted({level.lower(), level_key(level), *in_ascii})
