"""Matching a name that is typed to a column's heading."""

import re
import unicodedata


def plain_name(name: str) -> str:
    """A name with its letter case and spacing set aside."""
    return re.sub(r"[\s_\u200b]+", "", unicodedata.normalize("NFKC", name)).casefold()


def without_unit(name: str) -> str:
    return re.sub(r"(?<=\S)\s*[(\[].*", "", name)
