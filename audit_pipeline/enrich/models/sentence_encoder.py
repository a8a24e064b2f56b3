"""A pretrained multilingual sentence encoder, from the model hub or a folder. It needs the `encoder` extra."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from audit_pipeline.enrich.pretrained import absent, first_line, from_hub, quiet, require_extra
from audit_pipeline.errors import AuditError
from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.storage.files import sha256_file, sha256_json

DEFAULT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_PACKAGES = ("torch", "transformers")
_NEEDED = ("config.json", "tokenizer.json", "model.safetensors")
_OTHER_FILES = ("*.json", "*.safetensors", "*.model", "vocab.txt", "merges.txt")
_LONGEST_TEXT = 128
_BATCH = 32


class SentenceEncoder:
    def __init__(self, name: str) -> None:
        self.name = name

    @cached_property
    def fingerprint(self) -> str:
        """A hash of its weights, so the same model is known whether it comes from the hub or a folder."""
        return sha256_json([sha256_file(path) for path in sorted(self._folder.glob("*.safetensors"))])

    def encode(self, texts: list[str], progress: Progress = no_progress) -> Any:
        """Unit vectors: the mean over each text's first tokens."""
        import torch

        tokenizer, model = self._loaded
        vectors = np.zeros((len(texts), model.config.hidden_size), np.float32)
        # Texts of like length share a batch, so little of it is padding.
        order = sorted(range(len(texts)), key=lambda row: len(texts[row]))
        for start in range(0, len(order), _BATCH):
            rows = order[start : start + _BATCH]
            batch = tokenizer(
                [texts[row] for row in rows],
                padding=True,
                truncation=True,
                max_length=_LONGEST_TEXT,
                return_tensors="pt",
            )
            with torch.inference_mode():
                states = model(**batch).last_hidden_state * batch["attention_mask"][..., None]
            vectors[rows] = torch.nn.functional.normalize(states.sum(dim=1)).numpy()
            progress("Encoding texts", start + len(rows), len(texts))
        return vectors

    @cached_property
    def _folder(self) -> Path:
        require_extra("The encoder mode", "encoder", absent(_PACKAGES))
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
        return tokenizer, model.eval()
