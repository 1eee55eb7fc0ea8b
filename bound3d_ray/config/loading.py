"""Settings from a YAML file and `--set`, checked before any work starts."""

import difflib
import io
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import yaml
from pydantic import ConfigDict, TypeAdapter, ValidationError

from bound3d_ray.config.execution import ClusterSettings, WorkerSettings
from bound3d_ray.config.parts import PartSettings
from bound3d_ray.config.search import SearchSettings
from bound3d_ray.config.training import LearningSettings
from bound3d_ray.errors import UsageError, refuse_credentials
from bound3d_ray.settings import ScanSettings, Settings, setting
from bound3d_ray.store.files import absolute, read_text
from bound3d_ray.store.label_store import LabelStore

Part = TypeVar("Part", bound=Settings)
Overrides = Mapping[str, Any] | Sequence[str]  # values by key, or texts such as `key=value`


@dataclass(frozen=True)
class CollectionSettings:
    sample: int = setting(
        32, "Clicked scenes that the class model is fitted on; 0 for no class model", ge=0, le=1000
    )


@dataclass(frozen=True)
class DataSettings:
    root: str = setting(
        ".", "Folder or URI that the next six paths of `run`, `tune` and `parts run` start from"
    )
    scans: str = setting("scans", "The scans")
    clicks: str = setting("clicks", "Their clicks, or a budget")
    classes: str | None = setting(None, "File of class names")
    truth: str | None = setting(None, "Ground truth, to score against and to draw a budget from")
    train_scenes: str | None = setting(None, "List of scenes to label and train on; by default all")
    predict_scenes: str | None = setting(None, "List of scenes to predict; by default all")
    out: str = setting("bound3d-run", "Folder or URI for the results of `run`")


@dataclass(frozen=True)
class Config(LearningSettings):
    """The method's settings, and those that neither a label store nor a model passes on."""

    __pydantic_config__ = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    pictures: bool = setting(True, "Whether to save a picture of each scene's labels")
    collection: CollectionSettings = CollectionSettings()
    scans: ScanSettings = ScanSettings()
    cluster: ClusterSettings = ClusterSettings()
    workers: WorkerSettings = WorkerSettings()
    data: DataSettings = DataSettings()
    search: SearchSettings = SearchSettings()
    parts: PartSettings = PartSettings()


@dataclass(frozen=True)
class Choices:
    """The settings that the user gave: by key, the value and where it was written."""

    given: Mapping[str, tuple[Any, str]]

    @classmethod
    def read(cls, *paths: str | None, overrides: Overrides | None = None) -> "Choices":
        """A later file wins over an earlier one, and `overrides` over all."""
        given: dict[str, tuple[Any, str]] = {}
        for path in filter(None, paths):
            if not isinstance(values := _parse(read_text(absolute(path)), path), dict | None):
                raise UsageError(f"{path}: a config must be a mapping of settings")
            given |= {key: (value, path) for key, value in flatten(values or {})}
        if isinstance(overrides, Mapping):
            return cls(given | {key: (value, "settings") for key, value in flatten(overrides)})
        for override in overrides or ():
            key, equals, text = override.partition("=")
            if not equals:
                raise UsageError(f"--set {override}: write it as key=value")
            parsed = {key.strip(): _parse(text, f"--set {override}")}
            given |= {key: (value, "--set") for key, value in flatten(parsed)}
        return cls(given)

    def over(self, base: Mapping[str, Any] | None = None) -> Config:
        """They win over `base`, which an earlier step stored, and that over the defaults."""
        stored = {key: (value, "the stored settings") for key, value in flatten(base or {})}
        return _validated(stored | dict(self.given))

    def names_in(self, section: str) -> frozenset[str]:
        keys = (key.partition(".") for key in self.given)
        return frozenset(name for first, _, name in keys if first == section)


def load_config(
    path: str | None, overrides: Sequence[str] = (), base: Mapping[str, Any] | None = None
) -> Config:
    return Choices.read(path, overrides=overrides).over(base)


def stored_config(store: LabelStore) -> Config:
    """The settings of the last run on these results."""
    return load_config(f"{store.root}/config.yaml")


def _validated(chosen: Mapping[str, tuple[Any, str]]) -> Config:
    known = dict(flatten(asdict(Config())))
    sections = {key.partition(".")[0] for key in known if "." in key}
    nested: dict[str, Any] = {}
    for key, (value, source) in chosen.items():
        if key in sections and value is None:  # a heading whose lines are all commented out
            continue
        check_known(key, known, source)
        refuse_credentials(str(value))
        section, _, name = key.rpartition(".")
        value = value.lower() if isinstance(value, str) and _is_choice(section, name) else value
        (nested.setdefault(section, {}) if section else nested)[name] = value
    try:
        return TypeAdapter(Config).validate_python(nested)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        where = f"{chosen[key][1]}: {key}={problem['input']!r}" if key in chosen else key
        raise UsageError(f"{where}: {problem['msg'].removeprefix('Value error, ')}") from error


def _is_choice(section: str, name: str) -> bool:
    """Whether the setting is one of a few words, whose letter case then does not matter."""
    kind = get_type_hints(type(getattr(Config(), section)) if section else Config)[name]
    return any(get_origin(member) is Literal for member in (kind, *get_args(kind)))


def check_known(key: str, known: Collection[str], source: str) -> None:
    if key not in known:
        same_name = [other for other in known if other.endswith(f".{key}")]
        nearest = (same_name or difflib.get_close_matches(key, known, 1, 0))[0]
        raise UsageError(f"{source}: unknown setting {key!r}; did you mean {nearest!r}?")


def part_of(config: Settings, kind: type[Part]) -> Part:
    return kind(**{field.name: getattr(config, field.name) for field in fields(kind)})


def changes(before: Settings, now: Settings, *prefixes: str) -> str:
    """Names the settings of `before` that start with a prefix, and differ `now`."""
    values = dict(flatten(asdict(now)))
    return ", ".join(
        f"{key}={value} (not {values[key]})"
        for key, value in flatten(asdict(before))
        if values[key] != value and key.startswith(prefixes)
    )


def dump_config(config: Config) -> str:
    return yaml.safe_dump(asdict(config), sort_keys=False)


def flatten(values: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        key = prefix + str(name).lower()
        if isinstance(value, dict) and "." not in key:  # a section; search.space stays whole
            yield from flatten(value, f"{key}.")
        else:
            yield key, value


class _Loader(yaml.SafeLoader):
    """Joins a section that is given twice, where PyYAML would keep only the last."""

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        seen: dict[str, Any] = {}
        for key, value in node.value:
            earlier = seen.setdefault(str(key.value), value)
            if earlier is not value and earlier.value != value.value:
                sections = [
                    section
                    for section in (earlier, value)
                    if section.id == "mapping" or not section.value
                ]
                if len(sections) < 2:
                    raise yaml.YAMLError(f"line {key.start_mark.line + 1} sets {key.value!r} again")
                pairs = [*(earlier.value or ()), *(value.value or ())]
                seen[str(key.value)] = yaml.MappingNode("tag:yaml.org,2002:map", pairs)
        node.value = [(key, seen[str(key.value)]) for key, _ in node.value]
        return super().construct_mapping(node, deep)


def _parse(text: str, source: str) -> Any:
    # As editors and web pages leave it: indented by tabs, with no-break spaces, or in a code fence.
    text = re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), text)
    text = re.sub(r"(?m)^```\w*\r?$|(?<=:)\xa0", " ", text)
    try:
        return yaml.load(io.StringIO(text), _Loader)  # a stream's errors quote no secret
    except yaml.YAMLError as error:
        raise UsageError(f"{source}: not valid YAML: {' '.join(str(error).split())}") from error
