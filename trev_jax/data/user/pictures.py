"""Pictures in a folder or an array, read one at a time as upright RGB."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from trev_jax.data import decoding, labels
from trev_jax.data.user import limits

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff")
# Whatever a file's name says, no other decoder is tried: some start external programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF")
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}


@dataclass(frozen=True)
class Pictures:
    """Pictures of any sizes.

    Attributes:
      sources: Their files, or uint8 pixels, (pictures, height, width[, channels]).
      side: The median of their shorter sides.
    """

    sources: Sequence[Path] | np.ndarray
    side: int

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, rows: slice) -> "Pictures":
        return Pictures(self.sources[rows], self.side)

    def square(self, index: int, side: int) -> np.ndarray:
        """One picture as uint8, (side, side, 3): squeezed, so that nothing is cut off."""
        picture = _open(self.sources[index], side)
        return np.asarray(picture.resize((side, side), Image.Resampling.BICUBIC))

    def squares(self, side: int) -> Iterator[np.ndarray]:
        """Yields each picture's `square`."""
        return (self.square(index, side) for index in range(len(self)))

    def thumbnail(self, index: int, side: int = 192) -> np.ndarray:
        """One picture in its own proportions, at most `side` pixels either way."""
        picture = _open(self.sources[index], side)
        picture.thumbnail((side, side))
        return np.asarray(picture)


def from_array(pixels: np.ndarray) -> Pictures | None:
    """The array as pictures, if it has their type and shape."""
    shaped = pixels.ndim == 3 or (pixels.ndim == 4 and pixels.shape[3] in (1, 3, 4))
    return Pictures(pixels, min(pixels.shape[1:3])) if shaped and pixels.dtype == np.uint8 else None


def from_folder(folder: Path, progress: bool = False) -> tuple[Pictures, list[str]]:
    """The readable pictures at any depth in `folder`, sorted by path, and notes on the rest."""
    files = sorted(_visible_files(folder))
    stray = [file for file in files if file.suffix.lower() not in SUFFIXES]
    files = [file for file in files if file.suffix.lower() in SUFFIXES]
    depths = {file.relative_to(folder).parts[0]: file.parent.parent != folder for file in files}
    if len(depths) > 1 and all(deep and top.lower() in _SPLITS for top, deep in depths.items()):
        raise ValueError(
            f"The subfolders of {folder} are {labels.listed(depths)}, which are no classes. Name "
            "the one that holds a subfolder for each class."
        )
    sides, corrupt = {}, []
    for file in tqdm(files, "read pictures", unit="picture", leave=False, disable=not progress):
        try:
            quiet = warnings.catch_warnings(
                action="ignore", category=Image.DecompressionBombWarning
            )
            with quiet, _header(file) as picture:
                side = min(picture.size)
                _upright_rgb(picture, 1)
            sides[file] = side
        except _TooLargeError:
            raise
        except Exception:  # Pillow's decoders raise many kinds.
            corrupt.append(file)

    def named(paths: list[Path], most: int) -> str:
        return labels.listed((path.relative_to(folder).as_posix() for path in paths), most)

    if not sides:
        found = named(corrupt + stray, 5) or "nothing"
        raise ValueError(f"{folder} holds no readable picture. It holds {found}.")
    notes = []
    if corrupt:
        notes.append(f"Skipped pictures that cannot be read: {named(corrupt, 100)}.")
    if stray:
        notes.append(f"Skipped files that are no pictures: {named(stray, 5)}.")
    return Pictures(list(sides), int(np.median(list(sides.values())))), notes


def hidden(path: Path) -> bool:
    """Whether the operating system put this here, and not the user."""
    return path.name.startswith((".", "__MACOSX"))


def _visible_files(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Follows links to folders, but not in circles."""
    above |= {folder.resolve()}
    for path in folder.iterdir():
        if hidden(path):
            continue
        if not path.is_dir():
            yield path
        elif path.resolve() not in above:
            yield from _visible_files(path, above)


class _TooLargeError(ValueError):
    """A picture over the limit, which stops the run where a corrupt one is skipped."""


def _header(file: Path) -> Image.Image:
    """Opens a file without decoding it."""
    message = f"{file} has more than the limit of {limits.PICTURE_PIXELS:,} pixels. Shrink it."
    if not file.is_file():
        raise FileNotFoundError(file)
    try:
        picture = Image.open(file, formats=_FORMATS)
    except Image.DecompressionBombError:
        raise _TooLargeError(message) from None
    if picture.width * picture.height > limits.PICTURE_PIXELS:
        picture.close()
        raise _TooLargeError(message)
    return picture


def _open(source: Path | np.ndarray, side: int) -> Image.Image:
    if isinstance(source, np.ndarray):
        grey = source.ndim == 3 and source.shape[2] == 1
        return _upright_rgb(Image.fromarray(source[..., 0] if grey else source), side)
    try:
        with _header(source) as picture:
            return _upright_rgb(picture, side)
    except OSError:
        raise ValueError(f"The picture {source} was removed or damaged during the run.") from None


def _upright_rgb(picture: Image.Image, side: int) -> Image.Image:
    """Decodes with pixels to spare for a resize to `side`."""
    return decoding.upright(picture, 2 * side, stretch=True)
