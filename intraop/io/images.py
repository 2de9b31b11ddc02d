"""Still images, and folders of instrument masks."""

import io
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from intraop.datamodel.errors import InputError
from intraop.io.atomic import replacing

IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
MAX_IMAGE_PIXELS = 8192 * 4320
_MIN_SIDE_PX = 16
_MAX_MASK_VALUES = 32


def image_files(path: Path | str) -> list[Path]:
    """The image itself or a folder's images, in the order of their names; none for a video."""
    path = Path(path)
    return [
        file
        for file in (sorted(path.iterdir()) if path.is_dir() else [path])
        if file.suffix.lower() in IMAGE_SUFFIXES and file.is_file() and file.name[0] != "."
    ]


def _opened(path: Path | str, content: bytes | None) -> Image.Image:
    try:
        with Image.open(path if content is None else io.BytesIO(content)) as image:
            if image.width * image.height <= MAX_IMAGE_PIXELS:
                return ImageOps.exif_transpose(image)
            size = f"{image.width} x {image.height} pixels"
    except Image.DecompressionBombError:
        size = "huge"
    except (OSError, SyntaxError, ValueError) as error:  # what Pillow's decoders raise
        raise InputError("the image cannot be read. Save it again as PNG or JPEG.", path) from error
    raise InputError(f"the image is {size}, over the limit of 8192 x 4320. Scale it down.", path)


def read_image(path: Path | str, content: bytes | None = None) -> np.ndarray:
    """uint8 RGB, from the file at `path` or from an image's `content` that was embedded in it."""
    image = _opened(path, content)
    if min(image.size) < _MIN_SIDE_PX:
        raise InputError(f"the image is only {image.width} x {image.height} pixels.", path)
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.array(image.convert("RGB"))


def read_mask(path: Path | str, content: bytes | None = None) -> np.ndarray:
    """uint8 labels: 0 off the instruments, and a number for each other value or colour.

    A mask with smooth edges or JPEG noise is cut at half its highest value.
    """
    image = _opened(path, content)
    values = np.asarray(image).astype(np.float32)
    if values.ndim == 3:
        colours = np.asarray(image.convert("RGBA")).astype(np.float32)
        values = (colours[..., :3] * (colours[..., 3:] > 0)) @ np.array([65536.0, 256, 1])
    present = np.unique(values[values > 0])
    if len(present) > _MAX_MASK_VALUES or Path(path).suffix.lower() in {".jpg", ".jpeg"}:
        level = values if len(image.getbands()) == 1 else colours[..., :3].max(axis=2)
        return (level > level.max() / 2).astype(np.uint8)
    return np.searchsorted(present, values, side="right").astype(np.uint8)


def write_mask(path: Path | str, labels: np.ndarray) -> None:
    """Write uint8 labels as a PNG."""
    with replacing(path) as partial:
        partial.write_bytes(cv2.imencode(".png", labels)[1].tobytes())


class MaskFolder:
    """Masks named by frame (`000000.png`, from 0) or by their image's stem."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self._files: dict[str, Path] = {}
        for file in image_files(self.path) if self.path.is_dir() else []:
            if self._files.setdefault(self._key(file.stem), file) != file:
                raise InputError(
                    "another mask in this folder is for the same frame. Keep one.", file
                )
        if not self._files:
            raise InputError("this is not a folder of masks (000000.png, 000001.png, ...).", path)

    @staticmethod
    def _key(frame: int | str) -> str:
        return str(int(frame)) if str(frame).isdecimal() else str(frame).casefold()

    def __len__(self) -> int:
        return len(self._files)

    def __contains__(self, frame: int | str) -> bool:
        return self._key(frame) in self._files

    def read(self, frame: int | str, size_px: tuple[int, int]) -> np.ndarray:
        """The labels for a frame of `size_px`. They may be a smaller or larger copy."""
        if frame not in self:
            name = f"frame {frame} ({frame:06d}.png)" if isinstance(frame, int) else f"'{frame}'"
            raise InputError(
                f"there is no mask for {name}. Every frame needs one, black if it shows no "
                "instrument, and a video's frames count from 0.",
                self.path,
            )
        file = self._files[self._key(frame)]
        labels = read_mask(file)
        height, width = labels.shape
        if abs(width / height * size_px[1] / size_px[0] - 1) > 0.02:
            raise InputError(
                f"the mask is {width} x {height} pixels, which is not the shape of its frame "
                f"({size_px[0]} x {size_px[1]}). Masks must cover the whole frame.",
                file,
            )
        return labels
