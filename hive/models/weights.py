"""The embedded model's files: a folder of the user's, or a name in the Hugging Face cache."""

import io
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from hive.errors import HiveError, UsageError
from hive.i18n import tr
from hive.models.errors import ProviderError
from hive.settings.install import require_extra
from hive.text import one_line

_NEEDED = ("config.json", "tokenizer.json", "tokenizer_config.json")
_WANTED = [*_NEEDED, "generation_config.json", "chat_template.jinja", "model*.safetensors*"]


class _Index(msgspec.Struct):
    weight_map: dict[str, str]


def folder_of(model: str) -> Path | None:
    """Where the model is, if all of it is on this machine. The network is not used."""
    hub = require_extra("embedded", "huggingface_hub")
    folder = Path(model).expanduser()
    if folder.is_absolute() or model.startswith("."):
        if not _complete(folder):
            raise UsageError(
                tr(
                    "{folder} does not hold a model: it needs safetensors weights and {files}.",
                    folder=folder,
                    files=", ".join(_NEEDED),
                )
            )
        return folder.resolve()
    with _explained(model):
        config = hub.try_to_load_from_cache(model, "config.json")
    return Path(config).parent if isinstance(config, str) and _complete(Path(config).parent) else None


def pending_download(model: str) -> int:
    """Bytes still to fetch. With everything cached, this is 0 and the network is not used."""
    return sum(file.file_size for file in _missing(model))


def download(model: str, on_progress: Callable[[int, int], None]) -> None:
    """Fetch what is missing, reporting the bytes done and the bytes in all."""
    files = _missing(model)
    total, finished = sum(file.file_size for file in files), 0
    hub = require_extra("embedded", "huggingface_hub")
    # The smallest go first, so that a model is never whole but for an optional file.
    for file in sorted(files, key=lambda file: file.file_size):
        bar = _silent_bar(finished, file.file_size, lambda done: on_progress(done, total))
        with _explained(model):
            hub.hf_hub_download(model, file.filename, tqdm_class=bar)
        finished += file.file_size
        on_progress(finished, total)


def _complete(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    try:
        shards = msgspec.json.decode(index.read_bytes(), type=_Index).weight_map.values()
    except (OSError, msgspec.DecodeError):
        return all((folder / name).is_file() for name in (*_NEEDED, "model.safetensors"))
    return all((folder / name).is_file() for name in {*_NEEDED, *shards})


def _missing(model: str) -> list[Any]:
    require_extra("embedded", "mistralrs")  # weights are no use without it
    if folder_of(model):
        return []
    hub = require_extra("embedded", "huggingface_hub")
    with _explained(model):
        files = hub.snapshot_download(
            model, allow_patterns=_WANTED, dry_run=True, tqdm_class=_silent_bar(0, 0, lambda done: None)
        )
    names = {file.filename for file in files}
    if not names.issuperset(_NEEDED) or not any(name.endswith(".safetensors") for name in names):
        raise UsageError(
            tr("{model} is not a chat model with safetensors weights. Check embedded.model.", model=model)
        )
    return [file for file in files if file.will_download]


def _silent_bar(start: int, size: int, report: Callable[[int], None]) -> type:
    """The hub reports progress only to a tqdm class."""
    base: Any = require_extra("embedded", "tqdm").tqdm

    class Bar(base):  # type: ignore[misc]
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs | {"file": io.StringIO(), "disable": False})

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            report(start + min(int(self.n), size))

        def update_transfer(self, n: float) -> None:
            """Without this, the hub makes a second bar for bytes on the wire, and counts them twice."""

        def set_transfer_postfix_str(self, *args: Any, **kwargs: Any) -> None:
            pass

    return Bar


@contextmanager
def _explained(model: str) -> Iterator[None]:
    errors = require_extra("embedded", "huggingface_hub.errors")
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        yield
    except HiveError:
        raise
    except Exception as error:  # the hub, its HTTP client and its native downloader share no base class
        unknown = (errors.RepositoryNotFoundError, errors.HFValidationError)
        if isinstance(error, unknown) or isinstance(error.__cause__, unknown):
            raise UsageError(
                tr(
                    "Hugging Face has no model {model} that is open to you. Check embedded.model.",
                    model=model,
                )
            ) from None
        raise ProviderError(
            tr(
                "Cannot download {model}. Check the network and the free disk space, then try again. ({why})",
                model=model,
                why=one_line(str(error), 200),
            )
        ) from None
