"""Files that the user attaches to a chat."""

import base64
from pathlib import Path

from mechanician import files
from mechanician.messages import Image
from mechanician.notebook.cells import Attachment
from mechanician.text import well_formed

# The formats that every provider with vision takes.
_IMAGE_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
}


def read_attachment(path: str | Path) -> Attachment:
    path = Path(path).expanduser()
    name = well_formed(path.name)
    if media_type := _IMAGE_TYPES.get(path.suffix.lower()):
        data = base64.b64encode(files.read_bytes(path)).decode()
        return Attachment(name, image=Image(media_type, data))
    return Attachment(name, files.read_text(path))
