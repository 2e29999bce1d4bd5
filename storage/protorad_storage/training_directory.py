"""A training run's output directory: it holds the checkpoint, and then the trained model."""

import json
import tempfile
from pathlib import Path
from typing import Any

import torch

from protorad_schemas.encoder import POOLING_FILE, Pooling
from protorad_schemas.errors import InputError
from protorad_storage.object_store import ObjectStore

CHECKPOINT_FILE = "checkpoint.pt"


class TrainingDirectory:
    def __init__(self, directory: Path, fingerprint: str) -> None:
        """`fingerprint` identifies the training data and the hyperparameters."""
        self._directory = directory
        self._fingerprint = fingerprint
        self._store = ObjectStore(str(directory))

    def load_checkpoint(self) -> dict[str, Any] | None:
        """Return None for a new directory. Raise `InputError` if it holds anything else."""
        directory = self._directory
        if self._store.exists(CHECKPOINT_FILE):
            checkpoint = torch.load(directory / CHECKPOINT_FILE, "cpu", weights_only=True)
            if checkpoint["fingerprint"] == self._fingerprint:
                return checkpoint
            raise InputError(
                f"Output directory {directory} holds a checkpoint for other training data or "
                "settings. Repeat the original command to resume it, or choose another directory."
            )
        if directory.is_file() or any(directory.glob("[!.]*")):
            raise InputError(f"Output directory {directory} is not empty. Choose a new directory.")
        return None

    def save_checkpoint(self, state: dict[str, Any]) -> None:
        with self._store.open_writer(CHECKPOINT_FILE) as stream:
            torch.save(state | {"fingerprint": self._fingerprint}, stream)

    def save_encoder(self, components: list[Any], pooling: Pooling | None, model_card: str) -> None:
        """Write `components` (the model, and optionally its tokenizer); delete the checkpoint."""
        self._save_components(components)
        self._store.write_bytes("README.md", model_card.encode())
        if pooling:
            self._store.write_bytes(POOLING_FILE, f"{json.dumps({'pooling': pooling})}\n".encode())
        (self._directory / CHECKPOINT_FILE).unlink(missing_ok=True)

    def _save_components(self, components: list[Any], prefix: str = "") -> None:
        """Call each `save_pretrained` through a staging directory, so that writes are atomic."""
        with tempfile.TemporaryDirectory() as staging_directory:
            for component in components:
                component.save_pretrained(staging_directory)
            for path in Path(staging_directory).iterdir():
                self._store.write_bytes(prefix + path.name, path.read_bytes())
