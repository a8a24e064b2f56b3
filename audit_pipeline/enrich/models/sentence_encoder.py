"""A pretrained multilingual sentence encoder, from the model hub or a folder. It needs the `encoder` extra."""

import unicodedata
from functools import cached_property
from pathlib import Path
from typing import Any

from audit_pipeline.enrich.pretrained import first_line, from_hub, quiet, require_extra
from audit_pipeline.errors import AuditError
from audit_pipeline.storage.files import sha256_file, sha256_json

DEFAULT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

FIRST_TOKENS, LAST_TOKENS = 128, 48
"""What is read of a long text. The offer often comes last."""

_PACKAGES = ("torch", "transformers")
_NEEDED = ("config.json", "tokenizer.json", "model.safetensors")
_OTHER_FILES = ("*.json", "*.safetensors", "*.model", "vocab.txt", "merges.txt")


class SentenceEncoder:
    def __init__(self, name: str, may_use_gpu: bool = True) -> None:
        self.name, self.may_use_gpu = name, may_use_gpu

    @cached_property
    def fingerprint(self) -> str:
        """A hash of its weights, so the same model is known whether it comes from the hub or a folder."""
        return sha256_json([sha256_file(path) for path in sorted(self._folder.glob("*.safetensors"))])

    @cached_property
    def device(self) -> str:
        import torch

        found = torch.accelerator.current_accelerator(check_available=True) if self.may_use_gpu else None
        return str(found.type) if found else "cpu"

    @property
    def model(self) -> Any:
        return self._loaded[1]

    def tokens(self, texts: list[str]) -> list[list[int]]:
        with quiet():
            found = self._loaded[0]([unicodedata.normalize("NFKC", text) for text in texts])["input_ids"]
        return [ids[:FIRST_TOKENS] + ids[FIRST_TOKENS:][-LAST_TOKENS:] for ids in found]

    def vectors(self, tokens: list[list[int]]) -> Any:
        """For each text, the mean over its tokens, and their maximum, in which one telling phrase is not drowned."""
        import torch

        batch = self._loaded[0].pad({"input_ids": tokens}, return_tensors="pt").to(self.device)
        states, is_token = self.model(**batch).last_hidden_state, batch["attention_mask"][..., None].bool()
        mean = (states * is_token).sum(dim=1) / is_token.sum(dim=1)
        return torch.cat([mean, states.masked_fill(~is_token, -torch.inf).amax(dim=1)], dim=1)

    @cached_property
    def _folder(self) -> Path:
        require_extra("The encoder mode", "encoder", _PACKAGES)
        folder = Path(self.name) if Path(self.name).is_dir() else from_hub(self.name, _NEEDED, _OTHER_FILES)
        if not any(folder.glob("*.safetensors")):
            raise AuditError(f"The encoder {self.name} has no safetensors weights. Other formats can run code.")
        return folder

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        folder = self._folder
        import transformers

        try:
            with quiet():
                tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
                model = transformers.AutoModel.from_pretrained(folder, use_safetensors=True, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise AuditError(f"The encoder {self.name} cannot be loaded: {first_line(error)}") from None
        return tokenizer, model.eval().requires_grad_(False).to(self.device)
