"""Fits an image to what every vision model accepts."""

from io import BytesIO

from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from .kinds import kind_of
from .limits import DAMAGED, MAX_PIXELS, Unreadable

_SIDE = 1568
# The strictest providers take 5 MB, counted after base64.
_MOST_BYTES = 3_750_000
# Pillow knows many more, and hands some of them to other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
_TOO_MANY_PIXELS = f"it has more than {MAX_PIXELS // 10**6} million pixels; send a smaller copy"

# Pillow refuses at twice this, which admits a 200-megapixel JPEG: those are decoded at a fraction.
Image.MAX_IMAGE_PIXELS = 125_000_000


def fit(data: bytes) -> bytes:
    image = _open(data)
    plain = image.format in ("JPEG", "PNG") and image.mode in ("RGB", "RGBA", "L", "LA", "P", "1")
    photo = image.format in ("JPEG", "MPO")
    scale = _SIDE / max(image.size)
    image.draft(None, (max(1, int(image.width * scale)), max(1, int(image.height * scale))))
    if image.width * image.height > MAX_PIXELS:
        raise Unreadable(_TOO_MANY_PIXELS)
    image.load()
    upright = image.getexif().get(ExifTags.Base.Orientation, 1) not in range(2, 9)
    if plain and upright and scale >= 1 and len(data) <= _MOST_BYTES:
        return data
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I;16"):
        # Converting alone would clip nearly every shade to white.
        image = image.convert("I").point(lambda shade: shade * (1 / 257))  # pyright: ignore[reportUnknownMemberType]
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((_SIDE, _SIDE))
    if not photo and len(lossless := _save(image, "PNG")) <= _MOST_BYTES:
        return lossless
    return _save(Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")), "JPEG")


def _open(data: bytes) -> Image.Image:
    try:
        return Image.open(BytesIO(data), formats=_FORMATS)
    except Image.DecompressionBombError:
        raise Unreadable(_TOO_MANY_PIXELS) from None
    except UnidentifiedImageError:
        kind = kind_of(data) or "not an image in a usual format"
        raise Unreadable(DAMAGED if kind == "an image" else f"it is {kind}; send a JPEG or PNG") from None


def _save(image: Image.Image, form: str) -> bytes:
    output = BytesIO()
    (image.convert("RGB") if form == "JPEG" else image).save(output, form, quality=85, compress_level=3)
    return output.getvalue()
