"""Pictures in a request: the formats that every provider takes, and the models that are known to see them."""

import base64
import re

from hive.models.types import Image

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}
_SEEING = re.compile(
    r"(?i)claude|gemini|gpt-(4o|4\.\d|[5-9])|\bo[34]\b(?!-mini)|o4-mini|grok-[4-9]|llama-?4|gemma-?[3-9]"
    r"|pixtral|mistral-(small|medium|large)-(latest|2[5-9])|llava|vision|\bvl\b|\dvl\b"
)


def as_image(data: bytes) -> Image | None:
    """By its content, since a screenshot's name often has the wrong ending."""
    media_type = next((name for name, signature in _SIGNATURES.items() if re.match(signature, data)), None)
    return Image(media_type, base64.b64encode(data).decode()) if media_type else None


def is_known_to_see(model: str) -> bool:
    return bool(_SEEING.search(model))
