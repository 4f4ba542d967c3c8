"""Where a model's file is, and how it gets there. A download goes on from where it stopped."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from mechanician import files
from mechanician.errors import InputError, ModelError
from mechanician.events import Notice, Waiting
from mechanician.text import one_line

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
# These are converted from their makers' own files: the bytes downloaded, and the bytes kept.
CONVERTED = {
    DEFAULT_MODEL: (3_425_000_000, 1_820_000_000),
    "HuggingFaceTB/SmolLM2-135M-Instruct": (271_000_000, 145_000_000),
}
USUAL_QUANTIZATIONS = ("q4_k_m", "q8_0")  # taken from a repository that offers several

_REPOSITORY = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::([\w./-]+))?", re.ASCII)


def folder() -> Path:
    return files.cache_dir() / "models"


def model_path(source: str) -> Path:
    """The GGUF file for a path, `OWNER/REPO` or `OWNER/REPO:PART_OF_A_FILE_NAME`."""
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (pathlib's raises on an unknown user)
    if source not in CONVERTED and os.path.isfile(path):  # noqa: PTH113 (and on a long name)
        return path.resolve()
    match = _REPOSITORY.fullmatch(source)
    if not match or match[1].lower().endswith(".gguf"):
        raise InputError(
            f"There is no model file {one_line(source)}. Give the path of a GGUF file, "
            "or a Hugging Face repository as OWNER/REPO."
        )
    return folder() / f"{re.sub('[/:]', '--', source)}.gguf"


def describe_download(source: str) -> str:
    if source not in CONVERTED:
        return f"{source} from Hugging Face (usually some GB; the size shows when it starts)"
    downloaded, kept = map(_size, CONVERTED[source])
    return f"{source} from Hugging Face ({downloaded}, of which {kept} is kept)"


def prepare_model(source: str = DEFAULT_MODEL) -> Iterator[Notice | Waiting]:
    """See that `model_path(source)` exists. Nothing happens unless this is iterated."""
    path = model_path(source)
    if path.exists():
        return
    import httpx2
    from filelock import FileLock, Timeout

    lock = FileLock(f"{path}.lock", thread_local=False)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        while not lock.is_locked:
            try:
                lock.acquire(timeout=0.5)
            except Timeout:
                yield Waiting("Another Mechanician is downloading this model")
        if not path.exists():
            yield from _fetch(source, path)
    except (OSError, ValueError, httpx2.HTTPError) as error:
        raise ModelError(
            f"Cannot download {source}: {one_line(str(error), 160).rstrip('.')}. Check the name, "
            "the network and the disk, then try again; it goes on from where it stopped."
        ) from error
    finally:
        lock.release()


def _fetch(source: str, path: Path) -> Iterator[Notice | Waiting]:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    from mechanician.connectors.local.convert import SOURCE_FILES, convert

    repository, _, wanted = source.partition(":")
    names = SOURCE_FILES if source in CONVERTED else [_choose_file(repository, wanted)]
    urls = {Path(name).name: hf_hub_url(repository, name) for name in names}
    remote = {name: get_hf_file_metadata(url) for name, url in urls.items()}
    total = sum(file.size or 0 for file in remote.values())
    partial = path.with_suffix(".partial")
    partial.mkdir(exist_ok=True)
    _check_space(partial, total + CONVERTED.get(source, (0, 0))[1])
    yield Notice(f"Downloading {source} ({_size(total)}) to {path.parent}. This happens once.")
    done = 0
    for name, file in remote.items():
        for size in _download(urls[name], partial / name, file.size or 0, file.etag or ""):
            yield Waiting(f"Downloading the model: {_size(done + size)} of {_size(total)}")
        done += file.size or 0
    draft = partial / Path(names[0]).name
    if source in CONVERTED:
        draft = partial / "converted.gguf"
        for share in convert(partial, draft):
            yield Waiting(f"Converting the model: {share:.0%}")
    with draft.open("rb+") as written:
        os.fsync(written.fileno())
    draft.replace(path)
    shutil.rmtree(partial)


def _choose_file(repository: str, wanted: str) -> str:
    from huggingface_hub import HfApi

    names = sorted(file.rfilename for file in HfApi().model_info(repository).siblings or [])
    # Neither an image projector nor one part of a split model runs by itself.
    models = [n for n in names if n.endswith(".gguf") and not re.search(r"mmproj|\d-of-\d", n)]
    for part in [wanted] if wanted else [*USUAL_QUANTIZATIONS, ""]:
        if found := [name for name in models if part.lower() in name.lower()]:
            return min(found, key=len)
    offered = f"It has: {one_line(', '.join(models), 400)}" if models else "Choose one that does"
    raise ModelError(f"{repository} has no single-file {wanted or 'GGUF'} model. {offered}.")


def _check_space(partial: Path, needed: int) -> None:
    missing = needed - sum(file.stat().st_size for file in partial.iterdir())
    if missing > shutil.disk_usage(partial).free:
        raise ModelError(
            f"The model needs {_size(missing)} free in {partial.parent}. "
            "Make room, or set MECHANICIAN_CACHE to a folder on another disk."
        )


def _download(url: str, target: Path, size: int, etag: str) -> Iterator[int]:
    """Yield the bytes on disk so far. `hf_hub_download` would start again after Ctrl-C."""
    import hashlib

    from huggingface_hub import constants, get_session
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    has_checksum = len(etag) == 64  # large files are tagged with their SHA-256
    with target.open("ab+" if has_checksum else "wb+") as file:
        if not file.tell() or file.tell() < size:
            headers = build_hf_headers() | {"Range": f"bytes={file.tell()}-"}
            timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT
            with get_session().stream("GET", url, headers=headers, timeout=timeout) as response:
                if response.raise_for_status().status_code != 206:
                    file.truncate(file.seek(0))
                for chunk in response.iter_bytes(4_000_000):
                    file.write(chunk)
                    yield file.tell()
        file.seek(0)
        if has_checksum and hashlib.file_digest(file, "sha256").hexdigest() != etag:
            file.truncate(0)
            raise ModelError(f"The download of {target.name} was damaged. Try again.")


def _size(size: int) -> str:
    return f"{size / 1e9:.2f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
