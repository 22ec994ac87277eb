"""Finds a postcode's district, in a table that is built on import."""

import re


def build_table() -> list[re.Pattern[str]]:
    return [re.compile(rf"{n:04}[0-9] ?[A-Z]{{2}}") for n in range(8000)]


TABLE = build_table()


def district(postcode: str) -> int:
    return next((n for n, pattern in enumerate(TABLE) if pattern.fullmatch(postcode)), -1)
