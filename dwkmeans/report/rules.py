"""The rule of each cluster in words, and the name that follows from it."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from dwkmeans.model.fitted import Model
from dwkmeans.model.profiles import ClusterRule, Comparison, Condition
from dwkmeans.model.schema import Kind
from dwkmeans.report.traits import NOTABLE

NAMING_PARTS = 2


def as_filter(model: Model, condition: Condition) -> tuple[str, str, Any]:
    column = model.schema.features[condition.feature]
    if condition.comparison in (Comparison.AT_MOST, Comparison.ABOVE):
        value: Any = pd.Timestamp(condition.limit, unit="s") if column.kind is Kind.DATE else condition.limit
    else:
        value = [column.levels[level] for level in condition.levels] or None
    return column.name, str(condition.comparison), value


def rule_text(model: Model, rule: ClusterRule) -> str:
    """Empty for a cluster that has no rule."""
    if np.isnan(rule.precision):
        return ""
    return " and ".join(_condition_text(*as_filter(model, condition)) for condition in rule.conditions) or "any row"


def _condition_text(name: str, comparison: str, value: Any) -> str:
    if comparison == Comparison.MISSING:
        return f"{name} is missing"
    is_denied = comparison == Comparison.NONE_OF
    if isinstance(value, list) and len(value) > 1:
        return f"{name} is {'none' if is_denied else 'one'} of ({', '.join(value)})"
    if isinstance(value, list):
        return f"{name} is {'not ' * is_denied}{value[0]}"
    return f"{name} {comparison} {format(value, '.15g') if isinstance(value, float) else value}"


def cluster_names(model: Model) -> list[str]:
    """Such as "high km, company Amber". Namesakes take more of their rules, and at last their numbers."""
    rules = model.rules or [ClusterRule()] * len(model.sizes)
    parts = [_name_parts(model, cluster, rule) for cluster, rule in enumerate(rules)]
    short = Counter(frozenset(own[:NAMING_PARTS]) for own in parts)
    names = [", ".join(own if short[frozenset(own[:NAMING_PARTS])] > 1 else own[:NAMING_PARTS]) for own in parts]
    uses = Counter(names)
    return [f"{name} ({at})" if name and uses[name] > 1 else name or f"cluster {at}" for at, name in enumerate(names)]


def _name_parts(model: Model, cluster: int, rule: ClusterRule) -> list[str]:
    parts: dict[int, str] = {}
    for condition in rule.conditions:
        name, comparison, value = as_filter(model, condition)
        if value is None:
            part = f"no {name}"
        elif isinstance(value, list):
            part = f"{name} {'not ' * (comparison == Comparison.NONE_OF)}{'/'.join(value)}"
        else:
            part = f"{_height(model, cluster, rule, condition)} {name}"
        parts.setdefault(condition.feature, part)
    return [parts[at] for at in sorted(parts, key=lambda at: -abs(model.contrasts[cluster, at]))]


def _height(model: Model, cluster: int, rule: ClusterRule, condition: Condition) -> str:
    """A cluster that is only kept from one extreme of a column is not called by the other."""
    is_above = condition.comparison is Comparison.ABOVE
    sides = {each.comparison for each in rule.conditions if each.feature == condition.feature}
    is_against = model.contrasts[cluster, condition.feature] * (1 if is_above else -1) < NOTABLE
    return "medium" if len(sides) > 1 or is_against else "high" if is_above else "low"
