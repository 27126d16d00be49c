"""ResNets (He et al., 2016): 8 to 34 layers for CIFAR, and 50 for ImageNet-sized images."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from trev_jax.models import winograd


def resnet8(num_classes: int, dtype: DTypeLike = jnp.float32) -> "ResNet":
    """A narrow network for 32×32 images, of 78,000 parameters, that a CPU can train."""
    return ResNet(num_classes, (1, 1, 1), width=16, dtype=dtype)


def resnet9(num_classes: int, dtype: DTypeLike = jnp.float32) -> "ResNet9":
    """A shallow, wide network for 32×32 images that trains in few epochs."""
    return ResNet9(num_classes, dtype=dtype)


def resnet18(num_classes: int, dtype: DTypeLike = jnp.float32) -> "ResNet":
    """ResNet-18 for 32×32 images: a 3×3 stem and no max pooling."""
    return ResNet(num_classes, (2, 2, 2, 2), dtype=dtype)


def resnet34(num_classes: int, dtype: DTypeLike = jnp.float32) -> "ResNet":
    """ResNet-34 for 32×32 images: a 3×3 stem and no max pooling."""
    return ResNet(num_classes, (3, 4, 6, 3), dtype=dtype)


def resnet50(num_classes: int, dtype: DTypeLike = jnp.float32) -> "ResNet":
    """ResNet-50 for 224×224 images, with the stride in the 3×3 convolutions (version 1.5)."""
    return ResNet(num_classes, (3, 4, 6, 3), imagenet=True, dtype=dtype)


class ResNet(nn.Module):
    """Maps normalised images, (batch, height, width, channels), to float32 logits.

    Training needs a mapped axis named "batch", over which BatchNorm averages, and the mutable
    collection "batch_stats". The variables are the same on every backend.

    Attributes:
      num_classes: The number of logits.
      depths: The number of blocks in each stage.
      imagenet: Whether to use a 7×7 stem with max pooling and bottleneck blocks.
      width: The channels of the stem. Each stage after the first doubles them.
      dtype: The type of the activations. Parameters stay float32.
    """

    num_classes: int
    depths: tuple[int, ...]
    imagenet: bool = False
    width: int = 64
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        x = _laid_out(x, self.dtype)
        size, stride = (7, 2) if self.imagenet else (3, 1)
        x = nn.relu(_ConvNorm(self.width, size, stride, name="stem")(x, train))
        if self.imagenet:
            x = _max_pool(x)
        for stage, depth in enumerate(self.depths):
            for block in range(depth):
                stride = 2 if stage > 0 and block == 0 else 1
                name = f"stage{stage}_block{block}"
                x = _Block(self.width * 2**stage, stride, self.imagenet, name=name)(x, train)
        features = x.mean(_pixel_axes(), dtype=jnp.float32)
        return nn.Dense(self.num_classes, name="head")(features)


class ResNet9(nn.Module):
    """Eight convolutions, pooled early, with two residual pairs. Used as `ResNet` is.

    Attributes:
      num_classes: The number of logits.
      width: The channels of the stem. Each of the three stages doubles them.
      dtype: The type of the activations. Parameters stay float32.
    """

    num_classes: int
    width: int = 64
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        def layer(x: jax.Array, features: int, name: str) -> jax.Array:
            return nn.relu(_ConvNorm(features, 3, 1, name=name)(x, train))

        x = layer(_laid_out(x, self.dtype), self.width, "stem")
        for stage in (1, 2, 3):
            features = self.width * 2**stage
            x = _max_pool(layer(x, features, f"stage{stage}"))
            if stage != 2:
                x += layer(layer(x, features, f"pair{stage}_0"), features, f"pair{stage}_1")
        # Maxima are large, and scaling the logits down lets training take a high rate.
        maxima = x.max(_pixel_axes()).astype(jnp.float32)
        return nn.Dense(self.num_classes, name="head")(maxima) / 8


class _Block(nn.Module):
    width: int
    stride: int
    bottleneck: bool

    @nn.compact
    def __call__(self, x: jax.Array, train: bool) -> jax.Array:
        if self.bottleneck:
            layers = [(self.width, 1, 1), (self.width, 3, self.stride), (4 * self.width, 1, 1)]
        else:
            layers = [(self.width, 3, self.stride), (self.width, 3, 1)]
        y = x
        for number, layer in enumerate(layers):
            y = _ConvNorm(*layer, name=f"layer{number}")(nn.relu(y) if number else y, train)
        if self.stride > 1 or x.shape != y.shape:
            x = _ConvNorm(y.shape[-1], 1, self.stride, name="shortcut")(x, train)
        return nn.relu(x + y)


class _ConvNorm(nn.Module):
    """A convolution with `nn.Conv`'s kernel and PyTorch's even padding, then BatchNorm."""

    features: int
    size: int
    stride: int

    @nn.compact
    def __call__(self, x: jax.Array, train: bool) -> jax.Array:
        shape = (self.size, self.size, x.shape[-1], self.features)
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape, jnp.float32)
        if _use_products():
            y = winograd.convolve(x, kernel, self.stride)
        else:
            y = jax.lax.conv_general_dilated(
                x,
                kernel.astype(x.dtype),
                (self.stride, self.stride),
                [(self.size // 2, self.size // 2)] * 2,
                dimension_numbers=("NHWC", "HWIO", "NHWC"),
            )
        norm = nn.BatchNorm(not train, momentum=0.9, dtype=x.dtype, axis_name="batch", name="norm")
        return norm(y)


def _use_products() -> bool:
    """Whether activations are (rows, columns, batch, channels), for `winograd`, or NHWC."""
    return jax.default_backend() == "cpu"


def _laid_out(images: jax.Array, dtype: DTypeLike) -> jax.Array:
    """The first activations.

    The CPU's products are float32, and on jax 0.11 a detour through bfloat16 makes them NaN.
    """
    return images.transpose(1, 2, 0, 3) if _use_products() else images.astype(dtype)


def _pixel_axes() -> tuple[int, int]:
    return (0, 1) if _use_products() else (1, 2)


def _max_pool(x: jax.Array) -> jax.Array:
    """3×3 with stride 2."""
    window, strides, padding = zip(
        *[(3, 2, (1, 1)) if axis in _pixel_axes() else (1, 1, (0, 0)) for axis in range(4)],
        strict=True,
    )
    return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, window, strides, padding)
