"""Find and load a pretrained Hugging Face encoder, without running code that comes with it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError

from metaopt._utils.digests import digest, file_digest
from metaopt.errors import UserError, notify

_FILES = [
    "config.json", "model*.safetensors*", "tokenizer*", "special_tokens_map.json",
    "added_tokens.json", "vocab.*", "merges.txt", "*.model",
]  # fmt: skip
_SAFE: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
_UNUSED = ("pooler.", "decoder.")
_SHARE_OF_LAYERS = 0.75  # the last layers specialise in the task of pretraining


@dataclass(frozen=True)
class Encoder:
    """The identity of an encoder. Create it with `named`."""

    name: str  # on the hub, or an absolute folder
    revision: str  # the hub's commit, or a digest of the folder's files

    @classmethod
    def named(cls, name: str) -> "Encoder":
        if (folder := Path(name).expanduser()).is_dir():
            return cls(str(folder.resolve()), _folder_digest(folder))
        return cls(name, _snapshot(name, None).name)

    def __str__(self) -> str:
        return f"{self.name}@{self.revision}"

    def folder(self) -> Path:
        if not (folder := Path(self.name)).is_absolute():
            return _snapshot(self.name, self.revision)
        if _folder_digest(folder) != self.revision:
            raise UserError(
                f"{folder}: the encoder that the model was trained with is missing or has changed. "
                "Restore it, or train the model again."
            )
        return folder


@lru_cache(maxsize=1)
def load(encoder: Encoder) -> tuple[Any, Any]:
    """Return the tokeniser, and the network without its last layers."""
    folder = encoder.folder()
    logging: Any = transformers.utils.logging  # it has no type annotations
    verbosity, shows_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    logging.set_verbosity_error()  # it would list the weights of the layers that are left out
    try:
        tokeniser = transformers.AutoTokenizer.from_pretrained(
            folder, add_prefix_space=True, **_SAFE
        )
        config = transformers.AutoConfig.from_pretrained(folder, **_SAFE)
        config.num_hidden_layers = round(_SHARE_OF_LAYERS * config.num_hidden_layers)
        if getattr(config, "layer_types", None):
            config.layer_types = config.layer_types[: config.num_hidden_layers]
        network, loaded = transformers.AutoModel.from_pretrained(
            folder,
            config=config,
            use_safetensors=True,
            attn_implementation="eager",  # the others do not return attention weights
            dtype=precision(),
            output_loading_info=True,
            **_SAFE,
        )
    except Exception as error:  # Transformers and its file readers raise many types
        raise UserError(
            f"the encoder {encoder.name} cannot be loaded: {str(error).splitlines()[0]} Choose a "
            "text encoder that has a tokeniser and safetensors weights, and no code of its own."
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if shows_bars:
            logging.enable_progress_bar()
    if len(tokeniser) <= len(tokeniser.all_special_ids):
        raise UserError(
            f"the encoder {encoder.name} has no vocabulary. Add it to the folder with "
            "tokenizer.save_pretrained(folder)."
        )
    if missing := [name for name in loaded["missing_keys"] if not name.startswith(_UNUSED)]:
        raise UserError(
            f"the encoder {encoder.name} lacks the weights {min(missing)} and {len(missing) - 1} "
            "more. Save the encoder alone, with its own save_pretrained(folder)."
        )
    network = network.get_encoder() if config.is_encoder_decoder else network
    return tokeniser, network.to(device()).eval()


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def precision() -> torch.dtype:
    """bfloat16 is several times faster where the CPU supports it, and slower elsewhere."""
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


def _folder_digest(folder: Path) -> str:
    return digest(*(file_digest(file) for each in _FILES for file in sorted(folder.glob(each))))


def _snapshot(name: str, revision: str | None) -> Path:
    """Return the folder of a hub's model. It is downloaded only if it is not on this machine."""

    def folder(**options: Any) -> Path:
        return Path(snapshot_download(name, revision=revision, allow_patterns=_FILES, **options))

    try:
        with suppress(LocalEntryNotFoundError):
            cached = folder(local_files_only=True)
            # Another program may have downloaded only the weights, or only the tokeniser.
            if any(cached.glob("*.safetensors")) and any(cached.glob("tokenizer*")):
                return cached
        notify(f"the encoder {name} is not on this machine, and is downloaded from Hugging Face.")
        return folder()
    except (OSError, ValueError) as error:
        raise UserError(
            f"the encoder {name} is no folder, and cannot be downloaded: "
            f"{str(error).splitlines()[0]} Check the name and the connection."
        ) from error
