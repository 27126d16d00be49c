"""The config: its keys and defaults, loading it, overriding it, and reading it into types."""

import ast
import csv
import dataclasses
import difflib
import inspect
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict, config_dict

from trev_jax import models, plugins
from trev_jax.data.augment import Pipeline
from trev_jax.methods import Recipe, Schedule
from trev_jax.models.network import Network

# The keys of `data` for a user's own files. See docs/your-data.md.
OWN_DATA = {
    **dict.fromkeys(("path", "label", "id", "group", "annotator"), ""),
    **dict.fromkeys(("ignore", "text", "classes"), ()),
    **dict.fromkeys(("decimal", "encoder", "corrections", "probabilities"), ""),
    "encoding": "utf-8",
}
_NAME_LISTS = ("data.ignore", "data.text", "data.classes")


def default_config() -> ConfigDict:
    """Every key with its default, for a config file to start from. See docs/configs.md."""
    config = ConfigDict(
        {
            "name": "",
            "method": "reweight_r",
            "seed": 0,
            "batch_size": 128,
            "bound": False,
            "noise": {"kind": "none", "rate": 0.0, "matrix": config_dict.placeholder(object)},
            "data": {
                "name": "digits",
                "dir": "",
                "label_set": "",
                "image_size": 0,
                "train_size": 0,
                "test_size": 0,
                "validation_share": 0.1,
                "remove_anchors": 0.0,
                "trusted": 0,
                "mean": (),
                "std": (),
                **OWN_DATA,
            },
            "augment": {"flip": False, "pad": 0, "crop": 0},
            "auto": {"longer": 1, "pad": 0},
            "model": {
                "name": "mlp",
                "module": config_dict.placeholder(object),
                "hidden": (256,),
                "use_bias": True,
                "dtype": "float32",
                "weights": "",
            },
            **dataclasses.asdict(Recipe()),
            "anchor_quantile": config_dict.placeholder(float),
            "noise_rate": config_dict.placeholder(float),
            "zeros": config_dict.placeholder(object),
            "revisions": config_dict.placeholder(int),
        }
    )
    return config.lock()


def own_data_config() -> ConfigDict:
    """The defaults for a user's own data, which `configs/custom.py` and `trev` share."""
    config = default_config()
    config.method, config.data.name, config.model.name = "auto", "custom", "linear"
    return config


def load_config(reference: str) -> ConfigDict:
    """Loads `path/to/file.py[:variant]`.

    Where no such file exists, `configs/NAME.py`, or just `NAME`, means the packaged config.
    """
    name, colon, variant = reference.rpartition(":")
    if not colon or variant.endswith(".py"):
        name, variant = reference, ""
    module = plugins.import_file(_find(Path(name)))
    get_config = getattr(module, "get_config", None)
    if get_config is None:
        raise ValueError(f"{name} is no config: it does not define get_config().")
    variants = getattr(module, "VARIANTS", None)
    if not inspect.signature(get_config).parameters:
        variants = ()
    if variant and variants is not None and variant not in variants:
        known = ", ".join(variants) or "none"
        raise ValueError(f"Unknown variant {variant!r} of {name}. Its variants: {known}.")
    try:
        config = complete(get_config(variant) if variant else get_config())
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"{name}: {error}") from None
    config.name = config.name or Path(name).stem
    return config


def _find(path: Path) -> Path:
    if path.is_file():
        if path.suffix != ".py":
            raise ValueError(f"{path} is no config: a config is a Python file.")
        return path
    package = Path(__file__).parent
    # A wheel has the configs inside the package, and a checkout beside it.
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    packaged = {file.stem: file for file in sorted(folder.glob("[!_]*.py"))}
    if path.parent in (Path(), Path("configs")) and path.stem in packaged:
        return packaged[path.stem]
    raise ValueError(f"There is no config {path}. The packaged ones: {', '.join(packaged)}.")


def complete(config: ConfigDict | Mapping[str, Any]) -> ConfigDict:
    """A copy of `config` with the defaults of the keys that it lacks. Refuses unknown keys."""
    full = default_config()
    for key, value in flatten(config).items():
        override(full, key, value)
    return full


def override(config: ConfigDict, key: str, value: Any) -> None:
    """Sets a dotted key. Text is read as a Python literal where the key does not hold text."""
    known = flatten(config)
    if key not in known:
        close = difflib.get_close_matches(key, known, n=1)
        hint = f"Did you mean {close[0]}?" if close else "See docs/configs.md."
        raise ValueError(f"Unknown config key {key}. {hint}")
    *sections, name = key.split(".")
    section = config[".".join(sections)] if sections else config
    kind = section.get_type(name)
    try:
        if key in _NAME_LISTS:
            value = _names(value)
        elif isinstance(value, str) and kind is not str:
            value = _literal(value, kind)
        value = value.item() if isinstance(value, np.generic) else value
        if value is None and flatten(default_config())[key] is not None:
            raise TypeError
        section[name] = tuple(value) if kind is tuple and isinstance(value, list) else value
    except (SyntaxError, TypeError, ValueError):
        wanted = "a Python literal" if kind is object else f"of type {kind.__name__}"
        raise ValueError(f"The config key {key} must be {wanted}, not {value!r}.") from None


def _names(value: Any) -> tuple[str, ...]:
    """Names from a sequence, a Python list of quoted names, or `a,b` with quotes as in CSV."""
    if isinstance(value, str):
        literal = re.match(r"""[(\[]\s*['")\]]""", value)
        rows = csv.reader([value], skipinitialspace=True)
        value = ast.literal_eval(value) if literal else next(rows)
    return (value,) if isinstance(value, str) else tuple(map(str, value))


def _literal(text: str, kind: type) -> Any:
    value = ast.literal_eval(text.capitalize() if kind is bool else text)
    return (value,) if kind is tuple and isinstance(value, int | float) else value


def flatten(config: ConfigDict | Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The values by dotted key."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, ConfigDict | Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def recipe(config: ConfigDict) -> Recipe:
    """The settings of the methods."""
    values = {field.name: config[field.name] for field in dataclasses.fields(Recipe)}
    for name, value in values.items():
        if isinstance(value, ConfigDict):
            try:
                values[name] = Schedule(**value.to_dict())
            except ValueError as error:
                raise ValueError(f"{name}.{error}") from None
    for name in ("estimate", "initialise") if config.method == "auto" else ():
        values[name] = values[name].replace(epochs=values[name].epochs * max(config.auto.longer, 1))
    if config.zeros is not None:
        values["zeros"] = np.asarray(config.zeros, bool)
    return Recipe(**values)


def pipeline(config: ConfigDict) -> Pipeline:
    """Normalisation and augmentation."""
    augment = config.augment.to_dict()
    if config.method == "auto":
        augment["pad"] += config.auto.pad
    return Pipeline(config.data.mean, config.data.std, **augment)


def architecture(config: ConfigDict) -> dict[str, Any]:
    """The network's `name`, or the user's module in its place, and its options."""
    options = config.model.to_dict()
    module = options.pop("module")
    return {**options, "name": module or options["name"]}


def network(config: ConfigDict, num_classes: int) -> Network:
    """The network to train."""
    options = architecture(config)
    return models.build(options.pop("name"), num_classes, pipeline(config), **options)
