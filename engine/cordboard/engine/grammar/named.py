"""Built-in grammars by name, as in `builtin:digits?length=5`."""

import re
from collections.abc import Callable
from typing import Any

from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar import builtin
from cordboard.engine.grammar.patterned import Patterned


def _flag(text: str) -> bool:
    return bool(("false", "true").index(text.lower()))


_Options = dict[str, Callable[[str], object]]
_LENGTHS: _Options = {"length": int, "minimum": int, "maximum": int}
_BUILT_INS: dict[str, tuple[Callable[..., Patterned[Any]], _Options]] = {
    "boolean": (builtin.YesNo, {}),
    "digits": (builtin.Digits, _LENGTHS | {"luhn": _flag}),
    "letters": (builtin.Letters, _LENGTHS | {"word": _flag}),
    "alphanumeric": (builtin.Alphanumeric, _LENGTHS),
    "number": (builtin.Number, {"minimum": float, "maximum": float, "places": int}),
    "currency": (builtin.Currency, {"minimum": float, "maximum": float}),
    "date": (builtin.Date, {"prefer": str, "needs_year": _flag}),
    "time": (builtin.Time, {"earliest_hour": int}),
    "phone": (builtin.Phone, {"local": _flag}),
    "card": (builtin.CardNumber, {}),
}
_OTHER_NAMES = {  # VoiceXML's, and those of its common platforms.
    "minlength": "minimum",
    "maxlength": "maximum",
    "alphanum": "alphanumeric",
    "creditcard": "card",
}


def built_in(uri: str) -> Patterned[Any]:
    name, _, query = re.sub("^builtin:(grammar/|dtmf/)?", "", uri).partition("?")
    name = _OTHER_NAMES.get(name, name)
    if name not in _BUILT_INS:
        raise CordboardError(f"there is no {uri}; the built-in grammars are {', '.join(_BUILT_INS)}")
    make, readers = _BUILT_INS[name]
    options = {}
    for option in filter(None, re.split("[;&]", query)):
        key, _, text = option.partition("=")
        key = _OTHER_NAMES.get(key, key)
        if key not in readers:
            raise CordboardError(
                f"builtin:{name} has no option {key!r}; it takes {', '.join(readers) or 'none'}"
            )
        try:
            options[key] = readers[key](text)
        except ValueError:
            raise CordboardError(f"builtin:{name} cannot take {text!r} as its {key}") from None
    return make(**options)
