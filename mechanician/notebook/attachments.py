"""Files that the user attaches to a chat."""

import base64
import re
from pathlib import Path

from mechanician import files
from mechanician.errors import InputError
from mechanician.messages import Image
from mechanician.notebook.cells import Attachment
from mechanician.text import well_formed

# The formats that every provider with vision takes, by how they start.
_IMAGE_TYPES = {
    rb"\x89PNG": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a": "image/gif",
    rb"(?s)RIFF....WEBP": "image/webp",
}
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".heic", ".avif", ".bmp", ".tiff")


def read_attachment(path: str | Path) -> Attachment:
    path = Path(path).expanduser()
    name, data = well_formed(path.name), files.read_bytes(path)
    # Downloaded images often have the wrong suffix, and providers refuse a wrong type.
    for start, media_type in _IMAGE_TYPES.items():
        if re.match(start, data):
            return Attachment(name, image=Image(media_type, base64.b64encode(data).decode()))
    if path.suffix.lower() in _IMAGE_SUFFIXES:
        raise InputError(f"{path} is not a PNG, JPEG, GIF or WebP image. Save it as one.")
    return Attachment(name, files.decode(data, path))
