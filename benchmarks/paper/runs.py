"""Shared by the paper's experiments: run sizes, the result cache, and summary statistics."""

import argparse
import hashlib
import json
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import stats

from protorad_schemas.encoder import POOLING_FILE
from protorad_schemas.training_config import TrainingConfig
from protorad_storage.object_store import ObjectStore
from protorad_storage.training_directory import CHECKPOINT_FILE, TrainingDirectory
from protorad_tasks.artifacts.training_job import TrainingJob
from protorad_tasks.training.episodes import LabeledMention
from protorad_tasks.training.meta_trainer import MetaTrainer

from benchmarks.labelled_sets import create_argument_parser

CACHE_DIRECTORY = (Path(__file__).parents[2] / "build" / "paper").resolve()


@dataclass(frozen=True)
class Scale:
    """The size of an experiment. Each field is a command-line option."""

    backbone: str
    seeds: int
    epochs: int
    episodes: int  # per epoch
    support: int
    queries: int
    dropout: float
    adapter_learning_rate: float
    full_learning_rate: float

    def create_configs(self, *, adapter: bool = True, **overrides: Any) -> list[TrainingConfig]:
        """Return the bundled adapter's training configuration at this scale, for each seed."""
        config = TrainingConfig(
            backbone=self.backbone,
            rank=32 if adapter else 0,
            learning_rate=self.adapter_learning_rate if adapter else self.full_learning_rate,
            epochs=self.epochs,
            episodes=self.episodes,
            support=self.support,
            queries=self.queries,
            dropout=self.dropout,
            side_episodes=True,
            validation_share=0.04,
        )
        return [replace(config, seed=seed, **overrides) for seed in range(self.seeds)]


SCALES = {
    # 80 steps do not overfit, and are faster without dropout.
    "short": Scale(TrainingConfig.backbone, 3, 1, 80, 8, 4, 0.0, 1e-3, 3e-4),
    "long": Scale(TrainingConfig.backbone, 10, 30, 100, 16, 8, 0.1, 1e-3, 5e-5),
}


def create_scale_parser(
    description: str | None, scales: dict[str, Scale] = SCALES
) -> argparse.ArgumentParser:
    parser = create_argument_parser(description)
    default = "long" if torch.cuda.is_available() else "short"
    parser.add_argument("--scale", choices=scales, default=default, help="default: long on a GPU")
    for field in fields(Scale):
        defaults = ", ".join(f"{name}: {getattr(s, field.name)}" for name, s in scales.items())
        parser.add_argument(f"--{field.name.replace('_', '-')}", type=field.type, help=defaults)
    return parser


def resolve_scale(arguments: argparse.Namespace, scales: dict[str, Scale] = SCALES) -> Scale:
    values = asdict(scales[arguments.scale])
    values |= {k: v for k, v in vars(arguments).items() if k in values and v is not None}
    scale = Scale(**values)
    print(scale, flush=True)
    return scale


def save_plot(directory: Path, name: str, svg: str) -> None:
    ObjectStore(str(directory)).write_bytes(f"{name}.svg", svg.encode())
    print(f"Wrote {directory / name}.svg")


def hash_key(*key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:16]


def get_cache_path(namespace: str, *key: object) -> Path:
    return CACHE_DIRECTORY / namespace / hash_key(*key)


def load_or_compute(path: Path, compute: Callable[[], Any]) -> Any:
    """Cache a result as JSON, so that an interrupted experiment resumes."""
    if not path.exists():
        ObjectStore(str(path.parent)).write_bytes(path.name, json.dumps(compute()).encode())
    return json.loads(path.read_bytes())


class _MetaTrainingJob(TrainingJob[MetaTrainer]):
    def save_model(self) -> None:
        trainer = self.trainer
        components = trainer.get_best_components()
        self._directory.save_encoder(components, trainer.pooling, f"{trainer.config}\n")


def train_encoder(config: TrainingConfig, mentions: Sequence[LabeledMention]) -> str:
    """Return the encoder's directory. Train only if it is not in the cache."""
    path = get_cache_path("encoders", config, mentions)
    if not (path / POOLING_FILE).exists() or (path / CHECKPOINT_FILE).exists():
        start_time = time.process_time()
        directory = TrainingDirectory(path, path.name)
        job = _MetaTrainingJob(directory, lambda: MetaTrainer(mentions, config))
        job.run_epochs(lambda _: None)
        job.save_model()
        print(
            f"{config.variant}, λ {config.regulariser}, rank {config.rank}, seed {config.seed}: "
            f"validation accuracy {np.round(job.trainer.metric_history, 3)}, "
            f"{time.process_time() - start_time:.0f} CPU seconds",
            file=sys.stderr,
            flush=True,
        )
    return str(path)


def format_mean_std(values: Sequence[float]) -> str:
    """Format the mean and the standard deviation as percentages."""
    mean = f"{100 * np.mean(values):.1f}"
    return f"{mean} ± {100 * np.std(values, ddof=1):.1f}" if len(values) > 1 else mean


def format_paired_difference(values: Sequence[float], baseline: Sequence[float]) -> str:
    """Format the mean per-seed difference in percentage points, with its 95% t interval."""
    differences = 100 * (np.array(values) - baseline)
    if len(differences) < 2 or not differences.any():
        return f"{differences.mean():+.1f}"
    low, high = stats.ttest_1samp(differences, 0).confidence_interval()
    return f"{differences.mean():+.1f} ({low:+.1f} to {high:+.1f})"
