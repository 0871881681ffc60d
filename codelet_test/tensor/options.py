"""The options of a call of `popops`, under our names and PopLibs'."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from codelet_test.errors import UsageError, unknown_name
from codelet_test.model.limits import MAX_TILES
from codelet_test.model.settings import Settings, device_named
from codelet_test.operations.spellings import camel_case


@dataclass(frozen=True, kw_only=True)
class Options:
    tiles: int = 4
    device_type: str = "IpuModel2"
    enable_optimisations: bool = True
    enable_expression_optimisations: bool = True
    fuse: bool = False
    # True fuses where PopLibs would, and False never does. None leaves it to `fuse`.
    enable_generate_codelet: bool | None = None

    @property
    def settings(self) -> Settings:
        return Settings(device=device_named(self.device_type))


_POPLIBS_NAMES = {
    "enable_vector_broadcast_optimisations": "enable_optimisations",
    "enable_expression_optimizations": "enable_expression_optimisations",
    "force_generate_codelet": "fuse",
}
_SNAKE_CASE = {field.name: field.name for field in fields(Options)} | _POPLIBS_NAMES
_FIELDS = _SNAKE_CASE | {camel_case(name): field for name, field in _SNAKE_CASE.items()}
# They change nothing: a sum of halves is always carried in float.
_ACCUMULATOR_OPTIONS = ("accumType.interTile", "accumType.inVertex")


def options_from(keywords: Mapping[str, Any], reduces: bool = False) -> Options:
    """Reads a call's keywords, and the entries of the mapping that its keyword `options` holds."""
    flags = keywords.get("options")
    if not isinstance(flags, Mapping | None):
        raise UsageError(f"options={flags!r} is no mapping; write options={{'forceGenerateCodelet': 'true'}}")
    given = [(name, value) for name, value in keywords.items() if name != "options"]
    chosen: dict[str, Any] = {}
    names: dict[str, str] = {}
    for name, value in [*given, *(flags or {}).items()]:
        if reduces and name in _ACCUMULATOR_OPTIONS:
            if value not in ("float", "half"):
                raise UsageError(f"the option {name} is {value!r}; give 'float' or 'half'")
            continue
        if name not in _FIELDS:
            known = [*_FIELDS, *_ACCUMULATOR_OPTIONS] if reduces else _FIELDS
            raise unknown_name("option", str(name), known)
        field = _FIELDS[name]
        setting = _setting(field, name, value)
        if chosen.setdefault(field, setting) != setting:
            raise UsageError(f"the options {names[field]} and {name} set one thing to two values; give one of them")
        names[field] = name
    return Options(**chosen)


def _setting(field: str, name: str, value: object) -> object:
    if field == "tiles":
        if not isinstance(value, int) or not 1 <= value <= MAX_TILES:
            raise UsageError(f"tiles={value!r} is not a whole number from 1 to the limit of {MAX_TILES:,}")
        return value
    if field == "device_type":
        return device_named(str(value)).name
    if not isinstance(value, str):
        return bool(value)
    if value.lower() not in ("true", "false"):
        raise UsageError(f"the option {name} is {value!r}; give 'true' or 'false'")
    return value.lower() == "true"
