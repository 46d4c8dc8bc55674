"""Pieces of SQL as syntax trees, so that no name or level is ever pasted into a query."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlglot import exp

Term = Any  # an expression of SQLGlot's
#: Named values that may use the table's columns and those of the layers before.
Layer = dict[str, Term]
LARGEST = 1e300


def own(kind: str, *places: int) -> Term:
    """One of the query's own values."""
    return exp.column(f"dwkmeans_{kind}{'_'.join(map(str, places))}")


def number(value: float) -> Term:
    """With an exponent, which makes it a float and not a decimal."""
    digits = repr(float(value))
    return exp.Literal(this=digits if "e" in digits else f"{digits}e0", is_string=False)


def text(value: str) -> Term:
    """Spark would fill in ${name}, even inside a string."""
    before, mark, after = value.partition("${")
    if mark:
        return exp.Concat(expressions=[exp.Literal.string(f"{before}$"), text(f"{{{after}")])
    return exp.Literal.string(value)


def double(value: Term) -> Term:
    return exp.cast(value, "DOUBLE")


def case(branches: Sequence[tuple[Term, Term]], otherwise: Term = None, *, of: Term = None) -> Term:
    ifs = [exp.If(this=condition.copy(), true=value.copy()) for condition, value in branches]
    return exp.Case(this=of, ifs=ifs, default=otherwise and otherwise.copy())


def total(terms: Sequence[Term]) -> Term:
    """In brackets of ten, since databases limit the depth of an expression."""
    if len(terms) > 10:
        return total([exp.paren(total(terms[at : at + 10]), copy=False) for at in range(0, len(terms), 10)])
    result, *others = terms
    for term in others:
        result = exp.Add(this=result, expression=term)
    return result


def looked_up(values: Iterable[float], place: Term) -> Term:
    """The value at a place that counts from 0, or 0 if that is NULL."""
    entries = [*map(number, values), number(0)]
    place = exp.cast(exp.Coalesce(this=place, expressions=[exp.convert(len(entries) - 1)]), "INT")
    entry = exp.Bracket(this=exp.paren(exp.Array(expressions=entries), copy=False), expressions=[place])
    return exp.Cast(this=entry, to=exp.DataType.build("DOUBLE"))


def times(factor: float, value: Term) -> Term:
    return exp.Mul(this=number(factor), expression=value)


def squared(value: Term) -> Term:
    return exp.Pow(this=value, expression=exp.convert(2))


def or_zero(value: Term) -> Term:
    return exp.Coalesce(this=value, expressions=[exp.convert(0)])
