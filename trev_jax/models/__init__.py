"""The networks, by name. Flax is loaded when the first is built."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, NamedTuple

from trev_jax.features.augment import Pipeline
from trev_jax.util import plugins

if TYPE_CHECKING:
    import flax.linen as nn

    from trev_jax.models.network import Network


class _Architecture(NamedTuple):
    """A network that goes by a name.

    Attributes:
      module: `module:function` in this package, which takes the number of classes and `dtype`.
      cpu_steps: See `Network`.
      side: If it works on pixels, the side to which a user's pictures are resized.
      options: The options of `build` that it takes besides.
      splits_cpu: See `Network`.
    """

    module: str
    cpu_steps: int
    side: int = 0
    options: tuple[str, ...] = ()
    splits_cpu: bool = False


_ARCHITECTURES = {
    "linear": _Architecture("dense:linear", 32, options=("use_bias",)),
    # A method that can choose its learners does so. To the others this is the linear model.
    "auto": _Architecture("dense:linear", 32, options=("use_bias",)),
    "mlp": _Architecture("dense:MLP", 32, options=("hidden", "use_bias")),
    "lenet": _Architecture("lenet:LeNet", 32, side=32, splits_cpu=True),
    "lenet_pytorch": _Architecture("lenet:as_in_pytorch", 32, side=32, splits_cpu=True),
    "convnet": _Architecture("convnet:ConvNet", 8, side=32, splits_cpu=True),
    "resnet8": _Architecture("resnet:resnet8", 4, side=32),
    "resnet9": _Architecture("resnet:resnet9", 4, side=32),
    "resnet18": _Architecture("resnet:resnet18", 4, side=32),
    "preact_resnet18": _Architecture("resnet:PreActResNet18", 4, side=32),
    "resnet34": _Architecture("resnet:resnet34", 4, side=32),
    "resnet50": _Architecture("resnet:resnet50", 4, side=224),
}
NAMES = tuple(_ARCHITECTURES)


def is_own(model: Any) -> bool:
    """Whether `model` is a user's network, and not one of `NAMES`."""
    return model not in NAMES


def is_classifier(model: Any) -> bool:
    """Whether `model` has scikit-learn's interface, and so is no network."""
    return not isinstance(model, type) and hasattr(model, "fit") and hasattr(model, "get_params")


def pixel_side(model: Any) -> int:
    """The side of the pictures that a named network works on; 0 if it takes features."""
    return 0 if is_own(model) else _ARCHITECTURES[model].side


def build(
    model: str | nn.Module,
    num_classes: int,
    pipeline: Pipeline | None = None,
    *,
    hidden: tuple[int, ...] = (256,),
    use_bias: bool = True,
    dtype: str = "float32",
    weights: str = "",
) -> Network:
    """Makes the network to train.

    Args:
      model: One of `NAMES`; a Flax module; or `file.py:Name` or `package.module:Name`, which is
        called with `num_classes` to make one.
      num_classes: The number of logits.
      pipeline: Normalisation and augmentation.
      hidden: The widths of the MLP's hidden layers.
      use_bias: Whether the linear model and the MLP have biases.
      dtype: The type of the activations of the named networks.
      weights: For `resnet50`, ImageNet weights: a name on huggingface.co, or a local path.
    """
    import jax.numpy as jnp

    from trev_jax.models import devices, pretrained
    from trev_jax.models.network import Network

    pipeline = pipeline or Pipeline()
    if weights and model != "resnet50":
        raise ValueError("Pretrained weights (model.weights) are for resnet50 only.")
    if is_own(model):
        return Network(_custom_module(model, num_classes), pipeline)
    architecture, options = _ARCHITECTURES[str(model)], {"hidden": hidden, "use_bias": use_bias}
    if architecture.splits_cpu:
        devices.split_cpu()
    make = plugins.load(f"{__name__}.{architecture.module}")
    options = {name: options[name] for name in architecture.options}
    module = make(num_classes, dtype=jnp.dtype(dtype), **options)
    load = functools.partial(pretrained.resnet50_variables, source=weights) if weights else None
    return Network(module, pipeline, load, architecture.cpu_steps, architecture.splits_cpu)


def _custom_module(model: Any, num_classes: int) -> nn.Module:
    import flax.linen as nn

    if isinstance(model, str):
        if ":" not in model:
            raise ValueError(
                f"Unknown model {model!r}. Choose from {', '.join(NAMES)}, or name your own as "
                "file.py:Name."
            )
        try:
            model = plugins.load(model)(num_classes=num_classes)
        except TypeError as error:
            raise ValueError(f"{model} must take num_classes alone: {error}") from None
    if not isinstance(model, nn.Module):
        raise ValueError(
            f"The model must be a name, or an instance of flax.linen.Module or of a scikit-learn "
            f"classifier, not {model!r:.80}. An NNX module becomes a linen one with "
            "flax.nnx.bridge.to_linen."
        )
    return model
