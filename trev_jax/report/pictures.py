"""Pictures inside the page: examples and heat maps."""

import base64
import io
import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

# The most classes whose entries can be read as numbers.
MAX_TABLE = 12
_MAX_PIXELS = 200
_WHITE, _BLUE, _ORANGE = np.array([[255, 255, 255], [23, 78, 166], [176, 66, 8]])


@dataclass(frozen=True)
class HeatMap:
    """A matrix as a table of numbers or, for many classes, as one picture.

    Attributes:
      signed: Whether it holds changes and not probabilities.
      limit: The entry that gets the full colour.
      unit: What a 1 in the table stands for.
      cells: Rows of (text, CSS colour, whether that colour is dark).
      picture: A data URL.
      block: The side of the square of entries that one pixel stands for.
    """

    signed: bool
    limit: float
    unit: float
    cells: list[list[tuple[str, str, bool]]] | None = None
    picture: str | None = None
    block: int = 1


def heat_map(matrix: np.ndarray, signed: bool = False) -> HeatMap:
    """Colours a square matrix. Signed ones are scaled to their largest entry."""
    matrix = np.asarray(matrix, float)
    limit, unit = 1.0, 0.01
    if signed and matrix.any():
        limit = float(np.abs(matrix).max())
        unit = 10.0 ** (math.floor(math.log10(limit)) - 1)
    if len(matrix) > MAX_TABLE:
        block = math.ceil(len(matrix) / _MAX_PIXELS)
        picture = Image.fromarray(_colours(_pool(matrix, block) / limit))
        return HeatMap(signed, limit, unit, picture=_data_url(picture, "png"), block=block)
    cells = [
        [
            (_number(entry / unit, signed), f"#{colour.tobytes().hex()}", abs(entry) > 0.55 * limit)
            for entry, colour in zip(row, colours, strict=True)
        ]
        for row, colours in zip(matrix, _colours(matrix / limit), strict=True)
    ]
    return HeatMap(signed, limit, unit, cells=cells)


def thumbnail(pixels: np.ndarray, side: int = 192) -> str:
    """The data URL of a uint8 picture, (height, width, channels), shrunk if it is large."""
    picture = Image.fromarray(pixels[..., :3] if pixels.shape[-1] >= 3 else pixels[..., 0])
    picture.thumbnail((side, side))
    return _data_url(picture, "png" if max(picture.size) <= 64 else "jpeg")


def _colours(shares: np.ndarray) -> np.ndarray:
    # The square root keeps a confusion of 2% visible beside a diagonal of 90%.
    strength = np.sqrt(np.abs(shares).clip(max=1))[..., None]
    full = np.where(shares[..., None] < 0, _ORANGE, _BLUE)
    return (_WHITE + strength * (full - _WHITE)).round().astype(np.uint8)


def _pool(matrix: np.ndarray, block: int) -> np.ndarray:
    """The entry farthest from zero in each block; a mean would hide a lone confusion."""
    padded = np.pad(matrix, (0, -len(matrix) % block))
    side = len(padded) // block
    blocks = padded.reshape(side, block, side, block)
    high, low = blocks.max((1, 3)), blocks.min((1, 3))
    return np.where(high >= -low, high, low)


def _number(value: float, signed: bool) -> str:
    if abs(value) <= (0.5 if signed else 0.05):
        return "·"
    text = f"{value:.0f}" if signed or abs(value) >= 9.95 else f"{value:.1f}"
    return text.replace("-", "−")


def _data_url(picture: Image.Image, kind: str) -> str:
    buffer = io.BytesIO()
    picture.save(buffer, kind)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
