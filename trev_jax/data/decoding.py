"""From a picture as it is stored to the 8-bit picture that a viewer would show."""

import numpy as np
from PIL import Image, ImageOps


def upright(
    picture: Image.Image, least_side: int, mode: str = "RGB", *, stretch: bool = False
) -> Image.Image:
    """Decodes a picture, turned as its EXIF data says and with transparency on white.

    Args:
      picture: An opened file.
      least_side: A large JPEG is decoded at a half, a quarter or an eighth of its size, as long
        as both sides stay at least this long.
      mode: `RGB`, or `L` for grey.
      stretch: Whether grey of more than 8 bits is spread from the picture's darkest pixel to its
        brightest. Otherwise 16-bit grey keeps its top 8 bits. Pillow would clip it at 255.
    """
    picture.draft(None, (least_side, least_side))
    picture = ImageOps.exif_transpose(picture)
    if stretch and picture.mode.startswith(("I", "F")):
        deep = np.asarray(picture, np.float32)
        picture = Image.fromarray(np.uint8((deep - deep.min()) * (255 / (np.ptp(deep) or 1))))
    elif picture.mode.startswith("I;16"):
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return picture.convert(mode)
