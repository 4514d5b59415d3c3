"""Lookup of columns by name, and the conventional names of date and price columns."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from commodax.optimizers.errors import DataError

_QUALIFIER_PATTERN = r"[(\[,/]"


def _parse_word_set(text: str) -> frozenset[str]:
    return frozenset(text.split("|"))


DATE = _parse_word_set(
    "date|dates|datetime|timestamp|ds|observation date|trade date|trading date|price date|datum"
    "|fecha|data|tarih|дата|日期|交易日期|日付|날짜|일자"
)
YEAR = _parse_word_set("year|yr|jahr|année|año|ano|anno|год|年|年份")
MONTH = _parse_word_set("month|months|monat|mois|mes|mês|mese|месяц|月|月份")
QUARTER = _parse_word_set("quarter|qtr|quartal|trimestre|квартал|季度")
DAY = _parse_word_set("day|tag|jour|día|dia|giorno|день|日")
TIME = _parse_word_set("time|uhrzeit|heure|hora|время|时间")
PERIOD = _parse_word_set("period|time period")
CALENDAR = DATE | YEAR | MONTH | QUARTER | DAY | TIME | PERIOD | _parse_word_set("week")
COUNTER = _parse_word_set("id|index|no|nr|#|row|unnamed: 0|序号")
CLOSE = _parse_word_set(
    "close|closing price|close price|last|last price|latest|px last|schlusskurs|schluss|zuletzt"
    "|dernier|clôture|cierre|último|ultimo|fechamento|chiusura|закрытие"
    "|收盘|收盘价|今收盘|終値|종가"
)
AVERAGE = _parse_word_set(
    "settle|settlement|settlement price|settle price|vwap|结算|结算价|今结算|均价"
)
PRICE = (
    CLOSE
    | AVERAGE
    | _parse_word_set(
        "price|value|obs value|y|preis|kurs|prix|precio|preço|prezzo|цена|价格|価格|가격"
    )
)
HIGH = _parse_word_set("high|hoch|plus haut|máximo|máxima|massimo|最高|最高价|高値|고가")


def normalize_name(name: str) -> str:
    """Normalize case, Unicode form and whitespace, and remove footnote asterisks."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return " ".join(folded.replace("*", "").replace("_", " ").split())


def strip_unit(name: str) -> str:
    """Normalize a name and remove its unit or qualifier: `Gold ($/oz)` becomes `gold`."""
    return re.split(_QUALIFIER_PATTERN, normalize_name(name))[0].strip(" <>")


def _list_prefixes(name: str) -> list[str]:
    """Return the normalized name up to each qualifier: `a, b (c)` gives `a` and `a, b`."""
    name = normalize_name(name)
    return [name[: match.start()].strip() for match in re.finditer(_QUALIFIER_PATTERN, name)]


def find_matches(query: str, names: Sequence[Sequence[str]]) -> list[int]:
    """Return the indices of the best matches of `query`. An entry is a name and its aliases."""
    key = normalize_name(query)
    predicates = (
        lambda entry: entry[0] == query,
        lambda entry: normalize_name(entry[0]) == key,
        lambda entry: any(normalize_name(name) == key for name in entry),
        lambda entry: strip_unit(entry[0]) == key,
        lambda entry: any(strip_unit(name) == key for name in entry),
        lambda entry: any(key in _list_prefixes(name) for name in entry),
    )
    for predicate in predicates:
        if indices := [index for index, entry in enumerate(names) if predicate(entry)]:
            return indices
    return []


def find_index(query: str, names: Sequence[Sequence[str]], kind: str = "column") -> int:
    """Return the index of the only match of `query`. Raise if there are none or several."""
    indices = find_matches(query, names)
    if len(indices) > 1:
        options = [names[index][0] for index in indices]
        if len({re.sub(r" \(\d+\)$", "", option) for option in options}) == 1:
            raise DataError(
                f"{len(options)} {kind}s have the name {query!r}: "
                f"choose among {format_names(options)}"
            )
        raise DataError(
            f"{query!r} could be the {kind} {format_names(options)}: give the whole name"
        )
    if not indices:
        candidates = [entry[0] for entry in names]
        if not find_similar(query, candidates):
            aliases = [alias for entry in names for alias in entry[1:]]
            candidates = find_similar(query, aliases) or candidates
        raise DataError(f"there is no {kind} {query!r}. {format_suggestions(query, candidates)}")
    return indices[0]


def find_similar(query: str, names: Iterable[str]) -> list[str]:
    """Return the names that contain `query` or, if none does, its closest matches."""
    by_key = {normalize_name(name): name for name in names}
    keys = [key for key in by_key if normalize_name(query) in key]
    return [by_key[key] for key in keys or difflib.get_close_matches(normalize_name(query), by_key)]


def format_suggestions(query: str, names: Sequence[str]) -> str:
    """Suggest the names most similar to `query`, or list all of them."""
    if similar := find_similar(query, names):
        return f"Did you mean {format_names(similar)}?"
    return f"There are: {format_names(names)}"


def format_names(names: Iterable[str], max_count: int = 80) -> str:
    """Format up to `max_count` quoted names for a message."""
    quoted = [repr(name[:60]) for name in names]
    suffix = f" and {len(quoted) - max_count:,} more" if len(quoted) > max_count else ""
    return ", ".join(quoted[:max_count]) + suffix


def deduplicate_names(names: Iterable[str]) -> list[str]:
    """Make names unique by appending (2), (3)... to duplicates."""
    unique: dict[str, None] = {}
    for name in names:
        candidate, count = name, 1
        while candidate in unique:
            count += 1
            candidate = f"{name} ({count})"
        unique[candidate] = None
    return list(unique)
