"""The networks, by name."""

import functools
from typing import Any

import flax.linen as nn
import jax.numpy as jnp

from trev_jax.data.augment import Pipeline
from trev_jax.io import plugins
from trev_jax.models import pretrained, resnet
from trev_jax.models.dense import MLP
from trev_jax.models.lenet import LeNet
from trev_jax.models.network import Network

NAMES = ("linear", "mlp", "lenet", "resnet8", "resnet9", "resnet18", "resnet34", "resnet50")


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
    pipeline = pipeline or Pipeline()
    if weights and model != "resnet50":
        raise ValueError("Pretrained weights (model.weights) are for resnet50 only.")
    if model not in NAMES:
        return Network(_own_module(model, num_classes), pipeline)
    module: nn.Module
    if model in ("linear", "mlp"):
        module = MLP(num_classes, hidden if model == "mlp" else (), use_bias, jnp.dtype(dtype))
    elif model == "lenet":
        module = LeNet(num_classes, jnp.dtype(dtype))
    else:
        module = getattr(resnet, model)(num_classes, jnp.dtype(dtype))
    load = functools.partial(pretrained.resnet50_variables, source=weights) if weights else None
    return Network(module, pipeline, load, cpu_steps=4 if model.startswith("resnet") else 32)


def _own_module(model: Any, num_classes: int) -> nn.Module:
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
            f"The model must be a name or an instance of flax.linen.Module, not {model!r:.80}. "
            "An NNX module becomes one with flax.nnx.bridge.to_linen."
        )
    return model
