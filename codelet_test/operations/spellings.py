"""How the name of an operation may be written: with a namespace, in camelCase, or in Thorin's letters."""

from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")

# What PopLibs' functions (popops/ElementWise.hpp) and expression classes (popops/Expr.hpp) call an operation,
# where that is not its name or alias in camelCase.
POPLIBS_NAMES = {
    "gteq": "GREATER_THAN_EQUAL", "gte": "GREATER_THAN_EQUAL", "lteq": "LESS_THAN_EQUAL", "lte": "LESS_THAN_EQUAL",
    "neq": "NOT_EQUAL", "isNaN": "IS_NAN", "shrSE": "SHIFT_RIGHT_SIGN_EXTEND",
}  # fmt: skip

# In Thorin's math dialect each letter is a bit, which a capital sets. So these alone depend on letter case.
_MEMBERS_BY_LETTERS = {
    "extrema": {"im": "fmin", "iM": "fmax", "Im": "ieee754min", "IM": "ieee754max"},
    "tri": {
        "ahff": "sin", "ahfF": "cos", "ahFf": "tan", "aHff": "sinh", "aHfF": "cosh", "aHFf": "tanh",
        "Ahff": "asin", "AhfF": "acos", "AhFf": "atan", "AHff": "asinh", "AHfF": "acosh", "AHFf": "atanh",
    },
    "exp": {"lbb": "exp", "lbB": "exp2", "lBb": "exp10", "Lbb": "log", "LbB": "log2", "LBb": "log10"},
    "cmp": {
        "ugle": "f", "uglE": "e", "ugLe": "l", "ugLE": "le", "uGle": "g", "uGlE": "ge", "uGLe": "ne", "uGLE": "o",
        "Ugle": "u", "UglE": "ue", "UgLe": "ul", "UgLE": "ule", "UGle": "ug", "UGlE": "uge", "UGLe": "une", "UGLE": "t",
    },
}  # fmt: skip


def spelling_of(word: str) -> str:
    """Returns an operation's name without letter case, namespace or plugin, and with Thorin's letters spelt out."""
    name = word.strip().lower().rpartition("::")[2].lstrip("%").removeprefix("math.")
    group, letters = name.rpartition(".")[0], word.strip().rpartition(".")[2]
    if member := _MEMBERS_BY_LETTERS.get(group, {}).get(letters):
        return f"{group}.{member}"
    return name.replace(" ", "" if "=" in name else "_")


def with_camel_case(spellings: Mapping[str, T]) -> dict[str, T]:
    """Adds each name without its underscores, which is what `spelling_of` makes of its camelCase form."""
    return {name.replace("_", ""): meaning for name, meaning in spellings.items()} | dict(spellings)


def camel_case(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(word.capitalize() for word in others)
