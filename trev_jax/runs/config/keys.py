"""The keys of the config, their defaults, and setting them. See docs/experiments.md."""

import ast
import csv
import dataclasses
import difflib
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict, config_dict

from trev_jax import methods
from trev_jax.methods import Recipe
from trev_jax.runs.config import arguments

_LISTS = ("ignore", "text", "categorical", "keep", "classes", "vote_columns", "unlabelled", "tags")
# The keys of `data` for a user's own files. See docs/checking.md.
OWN_DATA = {
    **dict.fromkeys(
        ("path", "label", "id", "group", "annotator", "item", "votes", "separator"), ""
    ),
    **dict.fromkeys(_LISTS, ()),
    **dict.fromkeys(("decimal", "encoder", "corrections", "audit", "probabilities"), ""),
    **dict.fromkeys(("confidence", "by"), ""),
    "target_wrong": 0.0,
    "encoding": "utf-8",
}
_NAME_LISTS = tuple(f"data.{key}" for key in _LISTS)
# These hold the name of one file, or a tuple of several.
FILE_LISTS = ("data.corrections", "data.audit")
_PYTHON_LIST = re.compile(r"""[(\[]\s*['")\]]""")


def default_config() -> ConfigDict:
    """Every key with its default, for a config file to start from. See docs/experiments.md.

    The keys below are joined by the fields of `trev_jax.methods.Recipe`. Each schedule among those
    has the fields of `trev_jax.methods.Schedule`, as in `initialise.epochs`. The other keys of
    `data` are the flags of `trev check`, as `data.vote_columns` is `--vote-columns`.

    A key that the method would ignore is refused. So is a key that is given two values on the
    command line, unless it lists files, columns or classes: those are combined.

    Attributes:
      name: Names the default workdir. Unless set, it is the config file's name.
      method: A method's name, or your own as `file.py:function`.
      options: The methods' keyword-only parameters, as `options.METHOD.KEY` or in Python as
        `{"gce": {"q": 0.5}}`. In a sweep, each method gets its own.
      seed: Fixes the split, the noise, the weights and the order of batches.
      epochs: If above 0, the passes over the training rows for whichever method runs. Its
        schedules share them in proportion, and their milestones and warm-up stretch too.
        `fine_tune` and the network of `data.remove_anchors` keep their lengths.
      batch_size: The examples in a step over all devices, rounded up to a multiple of their number.
      bound: Whether to report Theorem 1's bound. It takes an MLP without biases.
      noise.kind: How labels are made wrong: `symmetric`, `uniform`, `pair`, `asymmetric`,
        `instance`, `matrix` or `none`.
      noise.rate: The chance that a label is changed.
      noise.matrix: For the kind `matrix`, T as nested tuples or an array, true classes as rows.
      data.name: A public data set, a set that tensorflow-datasets has prepared as
        `name[/config][:version]`, `features` for a file of features, or `custom` for your own data.
      data.dir: The data folder. By default `TREV_DATA_DIR`, or that of tensorflow-datasets.
      data.path: The file of features, or your own file or folder.
      data.label_set: Which of the crowd's labels CIFAR-10N or CIFAR-100N gets.
      data.image_size: The side to which pictures are resized. With 0 the data decides: a prepared
        set keeps its size, or gets 256 if its sizes are mixed.
      data.train_size: Keeps only the first training examples. 0 keeps all.
      data.test_size: The same for the test examples.
      data.validation_share: The share of the noisy examples that is held back to choose the best
        epoch. With 0, every example is trained on and each stage keeps its last epoch.
      data.remove_anchors: The share of each class that is removed before the noise is drawn: the
        examples that a network trained on the clean labels is surest of. The paper removes 0.4 of
        MNIST and 0.2 of CIFAR, and calls that "N/A".
      data.trusted: Hands the method this many clean labels as a trusted set.
      data.mean: Is subtracted from each channel, after scaling to [0, 1].
      data.std: Each channel is then divided by this.
      log.test_accuracy: Whether to test after each epoch, which takes a pass over the test set. No
        method sees the result. The keys of `log` may differ when a run is resumed.
      log.tensorboard: Whether to write the log to `tensorboard/` in the workdir. It needs the extra
        `tensorboard`.
      augment.flip: Whether pictures are mirrored at random.
      augment.pad: Pictures are shifted by up to this many pixels.
      augment.crop: If above 0, a square of this side is cropped from each picture.
      auto.longer: For the method `auto`, multiplies the epochs of `initialise`, unless `epochs` is
        set. It is 3 in the configs `mnist` and `fashion_mnist`.
      auto.pad: For the method `auto`, is added to `augment.pad`. It is 2 in those configs.
      model.name: `auto`, `linear`, `mlp`, `lenet`, `lenet_pytorch` (from PyTorch's smaller initial
        weights), `convnet`, `resnet8`, `resnet9`, `resnet18`, `preact_resnet18`, `resnet34`,
        `resnet50`, or your own as `file.py:Name`. On a public set's pixels, `auto` is `linear`.
      model.module: A Flax module, in place of `model.name`.
      model.hidden: The widths of the MLP's hidden layers.
      model.use_bias: Whether the MLP or the linear model has biases.
      model.dtype: The activations' type, `float32` or `bfloat16`. Parameters and ΔT stay float32.
        On a CPU, so do the convolutions of LeNet and the ResNets.
      model.weights: For `resnet50`, a name on huggingface.co or a local safetensors file. It needs
        the extra `pretrained`.
    """
    config = ConfigDict(
        {
            "name": "",
            "method": "reweight_r",
            "options": {},
            "seed": 0,
            "epochs": 0,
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
                **{
                    key.removeprefix("data."): config_dict.FieldReference("", object)
                    for key in FILE_LISTS
                },
            },
            "log": {"test_accuracy": True, "tensorboard": False},
            "augment": {"flip": False, "pad": 0, "crop": 0},
            **{name: vars(section()) for name, section in methods.sections().items()},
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
            "second_view": config_dict.placeholder(bool),
        }
    )
    return config.lock()


def own_data_config() -> ConfigDict:
    """The defaults for a user's own data, which `configs/custom.py` and `trev` share."""
    config = default_config()
    config.method, config.data.name, config.model.name = "auto", "custom", "auto"
    return config


def complete(config: ConfigDict | Mapping[str, Any]) -> ConfigDict:
    """A copy of `config` with the defaults of the keys that it lacks. Refuses unknown keys."""
    full = default_config()
    for key, value in flatten(config).items():
        override(full, key, value)
    return full


def override(config: ConfigDict, key: str, value: Any) -> None:
    """Sets a dotted key. Text is read as a Python literal where the key does not hold text."""
    value = value.item() if isinstance(value, np.generic) else value
    if key.partition(".")[0] == "options":
        _set_option(config, key, value)
        return
    known = flatten(config)
    if key not in known:
        close = difflib.get_close_matches(key, known, n=1)
        hint = f"Did you mean {close[0]}?" if close else "See docs/experiments.md."
        raise ValueError(f"Unknown config key {key}. {hint}")
    *sections, name = key.split(".")
    section = config[".".join(sections)] if sections else config
    kind = section.get_type(name)
    try:
        if key in _NAME_LISTS:
            value = _names(value)
        elif key in FILE_LISTS:
            names = _files(value)
            value = names if len(names) > 1 else "".join(names)
        elif isinstance(value, str) and kind is not str:
            value = literal(value, kind)
        if value is None and flatten(default_config())[key] is not None:
            raise TypeError
        section[name] = tuple(value) if kind is tuple and isinstance(value, list) else value
    except (SyntaxError, TypeError, ValueError):
        wanted = "a Python literal" if kind is object else f"of type {kind.__name__}"
        raise ValueError(f"The config key {key} must be {wanted}, not {value!r}.") from None


def _set_option(config: ConfigDict, key: str, value: Any) -> None:
    """Stores the value as it is. Its type comes from the method, which may be chosen later."""
    if not re.fullmatch(r"options\.\w+\.\w+", key):
        raise ValueError(f"Unknown config key {key}. A method's option is options.METHOD.KEY.")
    _, method, name = key.split(".")
    options = config.options.to_dict()
    options.setdefault(method, {})[name] = value
    config.options = options


def override_with_all(config: ConfigDict, key: str, values: Sequence[Any], flag: str) -> None:
    """Sets a key from every use of its `flag`. Lists are joined, and other values must agree."""
    distinct: list[Any] = []
    for value in values:
        override(config, key, value)
        if config[key] not in distinct:
            distinct.append(config[key])
    if key in _NAME_LISTS or key in FILE_LISTS:
        joined: list[str] = []
        for names in map(_files if key in FILE_LISTS else _names, distinct):
            joined += [name for name in names if name not in joined]
        override(config, key, joined)
    elif key == "data.encoder":
        if len(distinct) > 2:
            raise ValueError(f"{flag} takes at most two models: one for text, one for pictures.")
        override(config, key, ",".join(distinct))
    elif len(distinct) > 1:
        raise arguments.repeated(flag, distinct)


def paths(value: Any) -> list[Path]:
    """The files that a key names."""
    return [Path(name) for name in _files(value)]


def _files(value: Any) -> tuple[str, ...]:
    """One file, a sequence of them, or a Python list of quoted names. A comma parts nothing."""
    if isinstance(value, str) and _PYTHON_LIST.match(value):
        value = ast.literal_eval(value)
    names = [value] if isinstance(value, str | os.PathLike) else value
    return tuple(dict.fromkeys(os.fspath(name) for name in names if name))


def _names(value: Any) -> tuple[str, ...]:
    """Names from a sequence, a Python list of quoted names, or `a,b` with quotes as in CSV."""
    if isinstance(value, str):
        rows = csv.reader([value], skipinitialspace=True)
        value = ast.literal_eval(value) if _PYTHON_LIST.match(value) else next(rows)
    return (value,) if isinstance(value, str) else tuple(map(str, value))


def literal(text: str, kind: type) -> Any:
    """The value that `text` stands for, for a key of this type."""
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
