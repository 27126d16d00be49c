"""A training step on CIFAR-sized batches, beside float32 channels-last PyTorch.

    python -m benchmarks.network_step [--network resnet18] [--rounds 3]

Both sides run forward, backward and SGD with momentum and weight decay on the CPU. Ours runs
inside `lax.fori_loop` under `pmap`, as in training. Rounds alternate, and the median counts.
GFLOP/s counts the arithmetic of direct convolution, so Winograd's method, which needs less, can
exceed the plain matrix product.
"""

import argparse
import os
from collections.abc import Callable

import jax
import numpy as np
import optax
import scipy.fft
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import measure
from trev_jax import models
from trev_jax.models.network import Network


def jax_steps(network: Network, images: np.ndarray, labels: np.ndarray) -> Callable[[], object]:
    """A function that takes a step for each batch of `images`, (steps, batch, 32, 32, 3)."""
    model, devices = network.module, network.devices(images.shape[1])
    optimiser = optax.chain(optax.add_decayed_weights(1e-4), optax.sgd(0.01, momentum=0.9))

    def loss(params, stats, x, y):
        variables = {"params": params, "batch_stats": stats}
        logits, changed = model.apply(variables, x, True, mutable="batch_stats")
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, y)
        return losses.mean(), changed["batch_stats"]

    def steps(state, images, labels):
        def step(number, state):
            params, stats, momentum = state
            grads, stats = jax.grad(loss, has_aux=True)(
                params, stats, images[number], labels[number]
            )
            updates, momentum = optimiser.update(jax.lax.pmean(grads, "batch"), momentum, params)
            return optax.apply_updates(params, updates), stats, momentum

        return jax.lax.fori_loop(0, len(images), step, state)

    rng = np.random.default_rng(0)
    variables = jax.tree.map(
        lambda leaf: rng.normal(0, 0.05, leaf.shape).astype(np.float32),
        jax.eval_shape(model.init, jax.random.key(0), images[0]),
    )
    state = variables["params"], variables["batch_stats"], optimiser.init(variables["params"])
    shares = [np.stack(np.split(array, len(devices), 1)) for array in (images, labels)]
    mapped = jax.pmap(
        steps, "batch", in_axes=(None, 0, 0), out_axes=None, devices=devices, donate_argnums=0
    )
    compiled = mapped.lower(state, *shares).compile()

    def run():
        nonlocal state
        state = jax.block_until_ready(compiled(state, *shares))

    return run


def conv_norm(inputs: int, outputs: int, size: int, stride: int) -> list[nn.Module]:
    return [
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False),
        nn.BatchNorm2d(outputs),
    ]


class TorchBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int):
        super().__init__()
        stride = outputs // inputs
        first, second = conv_norm(inputs, outputs, 3, stride), conv_norm(outputs, outputs, 3, 1)
        self.body = nn.Sequential(*first, nn.ReLU(inplace=True), *second)
        self.shortcut = nn.Sequential(*(conv_norm(inputs, outputs, 1, 2) if stride > 1 else []))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.body(x).add_(self.shortcut(x)).relu_()


def torch_resnet(depths: tuple[int, ...] = (2, 2, 2, 2)) -> nn.Module:
    widths = [64, *(64 * 2**stage for stage, depth in enumerate(depths) for _ in range(depth))]
    return nn.Sequential(
        *conv_norm(3, 64, 3, 1),
        nn.ReLU(inplace=True),
        *map(TorchBlock, widths, widths[1:]),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(512, 10),
    )


class TorchConvNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        basis = scipy.fft.dctn(np.eye(12).reshape(-1, 2, 2, 3), axes=(1, 2, 3), norm="ortho")
        basis = basis.reshape(2, 2, 3, 12).transpose(3, 2, 0, 1)
        self.register_buffer("basis", torch.tensor(basis, dtype=torch.float32))
        self.whitening, self.pool = nn.BatchNorm2d(12, 5e-3, affine=False), nn.MaxPool2d(2)

        def layer(inputs: int, outputs: int, pools: bool = False) -> nn.Module:
            convolution, norm = conv_norm(inputs, outputs, 3, 1)
            return nn.Sequential(convolution, *[self.pool] * pools, norm, nn.ReLU(inplace=True))

        self.body = nn.Sequential(layer(24, 32, True), layer(32, 64), layer(64, 128, True))
        self.last, self.head = layer(128, 128), nn.Linear(128, 10)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = nn.functional.pad(x, (0, 1, 0, 1), "replicate")
        terms = self.whitening(nn.functional.conv2d(x, self.basis))
        x = self.body(torch.cat([self.pool(terms), self.pool(-terms)], 1).relu_())
        return self.head((x + self.last(x)).amax((2, 3))) / 4


# PyTorch's version, the batch of its config, and the steps in a round.
NETWORKS = {
    "resnet18": (torch_resnet, 128, 2),
    "convnet": (TorchConvNet, 64, 32),
}


def torch_steps(
    model: nn.Module, images: np.ndarray, labels: np.ndarray
) -> tuple[Callable[[], object], int]:
    """The same for PyTorch, and the floating-point operations of one step."""
    model = model.to(memory_format=torch.channels_last)
    optimiser = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9, weight_decay=1e-4)
    batches = torch.from_numpy(images).permute(0, 1, 4, 2, 3)
    with FlopCounterMode(display=False) as counter:
        model(batches[0, :1]).sum().backward()

    def run():
        for x, y in zip(batches, torch.from_numpy(labels), strict=True):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(x), y).backward()
            optimiser.step()

    return run, counter.get_total_flops() * images.shape[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--network", default="resnet18", choices=NETWORKS)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    jax.config.update("jax_platforms", "cpu")

    (theirs, batch, steps), rng = NETWORKS[args.network], np.random.default_rng(0)
    images = rng.standard_normal((steps, batch, 32, 32, 3), np.float32)
    labels = rng.integers(10, size=(steps, batch))
    peer, flops = torch_steps(theirs(), images, labels)
    ours = jax_steps(models.build(args.network, 10), images, labels)
    runs = {"trev_jax": ours, "PyTorch": peer, "matmul": measure.matmul()}
    median = measure.side_by_side(runs, args.rounds)

    print(f"jax {jax.__version__}, torch {torch.__version__}, batch {batch}")
    print(f"{torch.get_num_threads()} of {os.cpu_count()} cores")
    for name in ("trev_jax", "PyTorch"):
        step = median[name] / steps
        print(f"{name:9}{1e3 * step:8.0f} ms a step{flops / step / 1e9:8.1f} GFLOP/s")
    print(f"{'matmul':27}{measure.MATMUL_FLOPS / median['matmul'] / 1e9:8.1f} GFLOP/s")
    print(f"trev_jax runs at {median['PyTorch'] / median['trev_jax']:.2f} times PyTorch's speed.")


if __name__ == "__main__":
    main()
