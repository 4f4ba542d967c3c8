"""Short digests that show whether an answer, or what it was answered on, has changed.

They are part of the stored formats: changing one would mark every saved answer stale.
"""

from mechanician.messages import ToolResult
from mechanician.notebook.cells import ASKS_MODEL, Alternate, Cell, Kind


def digest(*parts: str) -> str:
    import hashlib  # It loads OpenSSL, which the prompt does not wait for.

    return hashlib.blake2b("\0".join(parts).encode(errors="replace"), digest_size=6).hexdigest()


def result_digest(alternate: Alternate) -> str:
    """Of an answer or an output. Empty if there is neither."""
    if not (alternate.messages or alternate.output):
        return ""
    parts = [alternate.output]
    for each in alternate.messages:
        if isinstance(each, ToolResult):
            parts.append(each.content)
        else:
            parts += [each.text, *(call.arguments for call in each.calls)]
    return digest(*parts)


def cell_digests(cell: Cell, above: str) -> tuple[str, str]:
    """`above` stands for the context at this cell. Returns its basis, and the context below it."""
    alternate = cell.current
    sees_context = cell.kind in ASKS_MODEL and cell.kind is not Kind.SIDE
    attached = (each.image.data if each.image else each.text for each in alternate.attachments)
    basis = digest(above if sees_context else "", alternate.text, *attached)
    if cell.kind is Kind.BLOCK and not cell.hidden:
        return basis, ""
    if not cell.joins_context:
        return basis, above
    return basis, digest(above, basis, result_digest(alternate))
