"""An image redrawn in a few colours, which k-means chooses."""

import io
import os
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np
from PIL import Image

from featmill import limits
from featmill.algorithms.kmeans import quantize
from featmill.analyses.options import Compress, checked
from featmill.analyses.plots.cluster_plots import before_and_after
from featmill.analyses.reports.listing import Listing
from featmill.analyses.reports.report import Report
from featmill.errors import BadFile, FeatmillError, UsageError, cause
from featmill.formats.images.pictures import read_picture
from featmill.keywords import CompressKeywords, public
from featmill.messages import counted, sized

# Any other format is written as PNG.
_FORMATS = {
    **dict.fromkeys((".jpg", ".jpeg"), "JPEG"),
    **dict.fromkeys((".tif", ".tiff"), "TIFF"),
    **{".png": "PNG", ".bmp": "BMP", ".gif": "GIF"},
}
_LONGEST_SIDE = 65_500  # of a JPEG or a GIF
_PIXELS_AT_ONCE = 2**15


@public
def compress(
    image: str | os.PathLike[str],
    *,
    output: str | os.PathLike[str] | None = None,
    force: bool = False,
    **options: Unpack[CompressKeywords],
) -> Report:
    """Reduce an image file to `colors` colours, in at most `iterations` rounds of k-means.

    `output`, or the report's `save`, writes centroids.txt and the image under its own name.
    """
    settings = checked(Compress, options)
    if not isinstance(image, str | os.PathLike):
        raise UsageError(f"Give the path of an image, not a {type(image).__name__}.")
    path = Path(image).expanduser()
    original, has_more_pages = _opened(path)
    report = Report("compress", f"{path.name} in fewer colours", [], output, force)
    report.files_read.append(path)
    report.owner = f"compress {path.name}"  # so that one image's result does not remove another's
    if has_more_pages:
        report.note(f"Used only the first page or frame of {path.name}.")
    kind = _FORMATS.get(path.suffix.lower())
    too_long = kind in ("JPEG", "GIF") and max(original.size) > _LONGEST_SIDE
    if too_long or (kind == "GIF" and settings.colors > 256):
        kind = None
    name = path.name if kind else f"{path.stem}.png"

    pixels = np.asarray(original if original.mode == "RGB" else original.convert("RGB"))
    pixels = pixels.reshape(-1, 3)
    centroids, indices = quantize(pixels, settings.colors, settings.iterations, settings.seed)
    if len(centroids) < settings.colors:
        report.note(f"{path.name} has only {counted(len(centroids), 'colour')}; all are kept.")
    distance = _distance(pixels, centroids, indices)
    colours = counted(len(centroids), "colour")
    report.show(
        f"{path.name}, {original.width} x {original.height} pixels, in {colours}.\n"
        f"Distance from the original: {distance:.4f} (L2 norm, RGB in 0 to 1, before encoding)."
    )
    redrawn = partial(_redrawn, original, centroids, indices)
    columns = list(zip(("red", "green", "blue"), centroids.T, strict=True))
    report.frames.add("centroids", Listing("Colours", columns).frame)
    report.figures.add("images", lambda: before_and_after(original, redrawn(), colours))
    report.files["centroids.txt"] = partial(_as_text, centroids)
    report.files[name] = lambda: _encoded(redrawn(), kind or "PNG", original.mode)
    report.numbers = {
        "image": str(path),
        "width": original.width,
        "height": original.height,
        "colors": len(centroids),
        "distance": distance,
        "centroids": centroids,
    }
    return report.finished()


def _opened(path: Path) -> tuple[Image.Image, bool]:
    """With 8 bits a channel, and whether it has more pages."""
    try:
        if path.stat().st_size > limits.FILE_BYTES:
            raise BadFile(f"larger than {sized(limits.FILE_BYTES)}")
        image, has_more_pages = read_picture(path.read_bytes())
        if isinstance(image, np.ndarray):
            if not (np.abs(image - 127.5) < 128).all():
                raise BadFile("it has values beyond black or white, which 8 bits cannot hold")
            image = Image.fromarray(np.rint(image).astype(np.uint8))
        return image, has_more_pages
    except (OSError, BadFile) as error:
        why = cause(error) if isinstance(error, OSError) else error
        raise FeatmillError(f"Cannot read the image {path}: {why}. Give a JPEG or PNG.") from None


def _distance(pixels: np.ndarray, centroids: np.ndarray, indices: np.ndarray) -> float:
    levels, squares = centroids * 255, 0.0
    for start in range(0, len(pixels), _PIXELS_AT_ONCE):
        part = slice(start, start + _PIXELS_AT_ONCE)
        gaps = levels.take(indices[part], axis=0)
        gaps -= pixels[part]
        squares += np.einsum("ij,ij->", gaps, gaps)
    return float(np.sqrt(squares) / 255)


def _redrawn(original: Image.Image, centroids: np.ndarray, indices: np.ndarray) -> Image.Image:
    """With a palette if there are few enough colours: that is what makes a PNG small."""
    palette = np.rint(centroids * 255).astype(np.uint8)
    places = indices.reshape(original.height, original.width)
    if len(palette) > 256:
        return Image.fromarray(palette[places])
    image = Image.fromarray(places.astype(np.uint8, copy=False))
    image.putpalette(palette.tobytes())
    return image


def _encoded(image: Image.Image, kind: str, mode: str) -> bytes:
    stream = io.BytesIO()
    (image.convert(mode) if kind == "JPEG" else image).save(stream, kind)
    return stream.getvalue()


def _as_text(centroids: np.ndarray) -> bytes:
    return "".join(" ".join(map(repr, colour)) + "\n" for colour in centroids.tolist()).encode()
