"""A search space: what each setting may take, checked against that setting's own range."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import Field, asdict, dataclass, fields, is_dataclass, replace
from itertools import islice, product
from typing import Annotated, Any

import pydantic

from bound3d_ray.config.loading import Config, check_known, flatten
from bound3d_ray.config.training import LearningSettings
from bound3d_ray.errors import UsageError

Values = dict[str, Any]  # by key, such as `fill.reach`

_MOST_COMBINATIONS = 20_000
_FORMS = (
    "write a range as {low: 1, high: 9} or {low: 0.1, high: 9, log: true}, or a list of choices"
)


@dataclass(frozen=True)
class Range:
    low: float  # both are whole for a setting that counts
    high: float
    log: bool = False

    def __contains__(self, value: Any) -> bool:
        return value is not None and self.low <= value <= self.high


Space = dict[str, Range | list[Any]]


def read_space(written: Mapping[str, Any] | None) -> Space:
    if not written:
        raise UsageError(f"search.space names no setting to search; for each, {_FORMS}")
    searchable, known = dict(_fields(LearningSettings)), dict(flatten(asdict(Config())))
    space: Space = {}
    for key, entry in _entries(written, {key.partition(".")[0] for key in known if "." in key}):
        check_known(key, known, "search.space")
        try:
            if key not in searchable:
                raise UsageError("only the method's settings can be searched")
            if key in space:
                raise UsageError("it is listed twice")
            space[key] = _dimension(searchable[key], entry)
        except UsageError as error:
            raise UsageError(f"search.space: {key}: {error}") from error
    return dict(sorted(space.items()))


def with_values(config: Config, values: Values) -> Config:
    """Raises a UsageError where the values conflict, with each other or with the config's."""
    sections: dict[str, Values] = defaultdict(dict)
    for key, value in values.items():
        section, _, name = key.rpartition(".")
        sections[section][name] = value
    changed = sections.pop("", {})
    for section, changes in sections.items():
        try:
            changed[section] = replace(getattr(config, section), **changes)
        except ValueError as error:
            raise UsageError(f"{section}: {error}") from error
    return replace(config, **changed)


def check_usable(config: Config, space: Space) -> None:
    """Refuses a range or a choice that conflicts with all that the rest of its section may be."""
    corners = {key: d if isinstance(d, list) else [d.low, d.high] for key, d in space.items()}
    for key, dimension in space.items():
        section = {
            k: corner for k, corner in corners.items() if k.split(".")[0] == key.split(".")[0]
        }
        for part in ([one] for one in dimension) if isinstance(dimension, list) else [corners[key]]:
            for values in islice(product(*(section | {key: part}).values()), _MOST_COMBINATIONS):
                if not (why := conflict(config, dict(zip(section, values, strict=True)))):
                    break
            else:
                shown = " to ".join(map(str, part))
                raise UsageError(f"search.space: {key}: {shown} can never be tried: {why}")


def conflict(config: Config, values: Values) -> str | None:
    try:
        with_values(config, values)
    except UsageError as error:
        return str(error)
    return None


def values_of(config: Config, keys: Collection[str]) -> Values:
    return {key: value for key, value in flatten(asdict(config)) if key in keys}


def _entries(written: Mapping[str, Any], sections: set[str]) -> Iterator[tuple[str, Any]]:
    """Keys may be dotted, or nested as in the rest of a config."""
    for name, entry in written.items():
        if name.lower() in sections and isinstance(entry, dict):
            yield from flatten(entry, f"{name.lower()}.")
        else:
            yield name.lower(), entry


def _fields(kind: Any, prefix: str = "") -> Iterator[tuple[str, Field[Any]]]:
    for field in fields(kind):
        if is_dataclass(field.default):
            yield from _fields(field.default, f"{field.name}.")
        else:
            yield prefix + field.name, field


def _dimension(field: Field[Any], entry: Any) -> Range | list[Any]:
    if isinstance(entry, list) and entry:
        return list(dict.fromkeys(_checked(field, choice) for choice in entry))
    parts = dict(flatten(entry)) if isinstance(entry, dict) else {}
    log = parts.pop("log", False)
    if parts.keys() != {"low", "high"} or not isinstance(log, bool):
        raise UsageError(_FORMS)
    low, high = _checked(field, parts["low"]), _checked(field, parts["high"])
    if {type(low), type(high)} - {int, float}:
        raise UsageError("a range needs numbers; list the choices instead")
    if low >= high:
        raise UsageError("low must be less than high")
    if log and low <= 0:
        raise UsageError("a range with `log` must lie above 0")
    return Range(low, high, log)


def _checked(field: Field[Any], value: Any) -> Any:
    """The value in the setting's type. Conflicts with other settings are not its concern."""
    bounded: Any = Annotated[field.type, pydantic.Field(**field.metadata)]
    adapter = pydantic.TypeAdapter(bounded, config=pydantic.ConfigDict(allow_inf_nan=False))
    try:
        return adapter.validate_python(value)
    except pydantic.ValidationError as error:
        raise UsageError(f"{value!r}: {error.errors()[0]['msg']}") from error
