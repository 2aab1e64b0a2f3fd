"""Images that code in a desktop, or a grader, wants a model to see.

A server's refusal of a prompt is retried as the farm's fault. So whatever an agent attaches becomes
a PNG that no server has cause to refuse, or else is left out.
"""

import io

from PIL import Image

_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "WEBP", "PPM")
_MOST_PIXELS = 50_000_000
_LEAST_SIDE = 64
_MOST_STRETCH = 20


def as_png(data: bytes, longest_side: int) -> bytes:
    """Raises `ValueError` if it is no image."""
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as opened:
            if opened.width * opened.height > _MOST_PIXELS:
                raise Image.DecompressionBombError
            image = opened.convert("RGBA")
    except Image.DecompressionBombError:
        raise ValueError(f"it has over {_MOST_PIXELS:,} pixels") from None
    except (OSError, ValueError, SyntaxError, EOFError):
        raise ValueError(f"it is not a whole {', '.join(_FORMATS)} image") from None
    image.thumbnail((longest_side, longest_side), Image.Resampling.LANCZOS)
    least = max(_LEAST_SIDE, max(image.size) // _MOST_STRETCH)
    canvas = Image.new("RGB", (max(image.width, least), max(image.height, least)), "white")
    canvas.paste(image, mask=image)
    canvas.save(png := io.BytesIO(), "PNG", compress_level=1)
    return png.getvalue()
