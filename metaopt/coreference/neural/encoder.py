"""Find and load a pretrained Hugging Face encoder, without running code that comes with it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch
import transformers
from cachetools import LRUCache, cached
from huggingface_hub import snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError

from metaopt._utils.digests import digest, file_digest
from metaopt.errors import UserError, notify

# Loading a network changes PyTorch's default type, and building one draws from its one generator.
GLOBAL_STATE = threading.RLock()

_DIGESTED = [
    "config.json", "model*.safetensors*", "tokenizer*", "special_tokens_map.json",
    "added_tokens.json", "vocab.*", "merges.txt", "*.model",
]  # fmt: skip
_FILES = [*_DIGESTED, "*.codes", "*.spm", "*vocab*", "dict.txt"]  # a download has these
_SAFE: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
_UNUSED = ("pooler.", "decoder.")
_SHARE_OF_LAYERS = 0.75  # the last layers specialise in the task of pretraining
_ADVICE = "Choose a text encoder such as FacebookAI/roberta-base."


@dataclass(frozen=True)
class Encoder:
    """The identity of an encoder. Create it with `named`."""

    name: str  # on the hub, or an absolute folder
    revision: str  # the hub's commit, or a digest of the folder's files
    version: int = 2  # of how words become states; stored models keep theirs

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


@cached(LRUCache(1), condition=threading.Condition())
def load(encoder: Encoder) -> tuple[Any, Any]:
    """Return the tokeniser and the network, which all callers share."""
    return load_anew(encoder)


def load_anew(encoder: Encoder) -> tuple[Any, Any]:
    """Return the tokeniser, and the network without its last layers."""
    folder = encoder.folder()
    with GLOBAL_STATE, _quietly():
        try:
            tokeniser, (network, missing) = _tokeniser(folder, encoder.version), _network(folder)
        except Exception as error:  # Transformers and its file readers raise many types
            raise UserError(
                f"the encoder {encoder.name} cannot be loaded: {_first_line(error)} Choose a text "
                "encoder that has a tokeniser and safetensors weights, and no code of its own."
            ) from error
        if len(tokeniser) <= len(tokeniser.all_special_ids):
            raise UserError(
                f"the encoder {encoder.name} has no vocabulary. Add it to the folder with "
                "tokenizer.save_pretrained(folder)."
            )
        if missing:
            raise UserError(
                f"the encoder {encoder.name} lacks the weights {min(missing)} and "
                f"{len(missing) - 1} more. Save the encoder alone, with its own "
                "save_pretrained(folder)."
            )
        ids = tokeniser(". . . . .").input_ids
        # Some architectures run only in float32.
        if _problem(network, ids) and (problem := _problem(network.float(), ids)):
            raise UserError(
                f"the encoder {encoder.name} has the architecture {network.config.model_type}, "
                f"which {problem} {_ADVICE}"
            )
    return tokeniser, network


def _tokeniser(folder: Path, version: int) -> Any:
    def loaded(**options: Any) -> Any:
        auto = transformers.AutoTokenizer
        return auto.from_pretrained(folder, add_prefix_space=True, **options, **_SAFE)

    tokeniser = loaded()
    if version > 1 and not (folder / "tokenizer_config.json").exists():
        # BERT's tokeniser then lower-cases, even if its vocabulary has capitals.
        has_capitals = any(piece.istitle() and piece.isalpha() for piece in tokeniser.get_vocab())
        if has_capitals and tokeniser.tokenize("The") == tokeniser.tokenize("the"):
            return loaded(do_lower_case=False)
    return tokeniser


def _network(folder: Path) -> tuple[Any, list[str]]:
    """Also return the names of the weights that the folder lacks."""
    config = transformers.AutoConfig.from_pretrained(folder, **_SAFE)
    layers = config.num_hidden_layers
    config.num_hidden_layers = round(_SHARE_OF_LAYERS * layers)
    for name, setting in vars(config).copy().items():
        if isinstance(setting, list) and len(setting) == layers:  # one entry for each layer
            setattr(config, name, setting[: config.num_hidden_layers])
    network, loaded = transformers.AutoModel.from_pretrained(
        folder,
        config=config,
        use_safetensors=True,
        attn_implementation="eager",  # the others do not return attention weights
        dtype=precision() if device().type == "cpu" else torch.float32,
        output_loading_info=True,
        **_SAFE,
    )
    network = network.get_encoder() if hasattr(network, "decoder") else network
    missing = [name for name in loaded["missing_keys"] if not name.startswith(_UNUSED)]
    return network.to(device()).eval().requires_grad_(False), missing


def _problem(network: Any, ids: list[int]) -> str | None:
    """Try the network, since no list of architectures could be complete."""
    try:
        tensor = torch.tensor([ids], device=network.device)
        output = network(tensor, output_hidden_states=True, output_attentions=True)
    except Exception as error:  # each architecture fails in its own way
        return f"does not run on text alone: {_first_line(error)}"
    weights = getattr(output, "attentions", None) or [None]
    if any(getattr(each, "shape", ())[2:] != (len(ids), len(ids)) for each in weights):
        return "gives no attention weights between all pairs of word pieces."
    return None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") + "."


@contextmanager
def _quietly() -> Iterator[None]:
    """Transformers would list the weights of the layers that are left out."""
    logging: Any = transformers.utils.logging  # it has no type annotations
    verbosity, shows_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if shows_bars:
            logging.enable_progress_bar()


@cache
def device() -> torch.device:
    """The GPU, if there is one that this build of PyTorch can compute on."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    try:
        ones = torch.ones(2, 2, device="cuda")
        (ones @ ones).sum().item()
    except (RuntimeError, AssertionError) as error:
        notify(f"the encoder runs on the CPU, because the GPU fails: {_first_line(error)}")
        return torch.device("cpu")
    return torch.device("cuda")


def precision() -> torch.dtype:
    """The CPU's type: bfloat16 is several times faster where it is supported, else slower."""
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


def _folder_digest(folder: Path) -> str:
    return digest(*(file_digest(file) for each in _DIGESTED for file in sorted(folder.glob(each))))


def _snapshot(name: str, revision: str | None) -> Path:
    """Return the folder of a hub's model. It is downloaded only if it is not on this machine."""

    def folder(**options: Any) -> Path:
        return Path(snapshot_download(name, revision=revision, allow_patterns=_FILES, **options))

    try:
        with suppress(LocalEntryNotFoundError):
            found = folder(local_files_only=True)
            # Another program may have downloaded only the weights, or only the tokeniser.
            has_tokeniser = any(found.glob("tokenizer*")) or any(found.glob("vocab.*"))
            if has_tokeniser and any(found.glob("*.safetensors")):
                return found
        notify(f"the encoder {name} is not on this machine, and is downloaded from Hugging Face.")
        return folder()
    except (OSError, ValueError) as error:
        raise UserError(
            f"the encoder {name} is no folder, and cannot be downloaded: "
            f"{_first_line(error)} Check the name and the connection."
        ) from error
