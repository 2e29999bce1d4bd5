"""Tables 3 and 4: the loss variants and the baselines, with an adapter and fully fine-tuned."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import polars as pl
import torch

from protorad_schemas.training_config import LossVariant, TrainingConfig
from protorad_tasks.embedding.loading import load_encoder
from protorad_tasks.training.corpus import load_corpus
from protorad_tasks.training.episodes import EpisodeSampler, split_by_structure
from protorad_tasks.training.loss import compute_episode_accuracy

from benchmarks.labelled_sets import print_markdown_table
from benchmarks.paper.baselines import evaluate_baseline
from benchmarks.paper.downstream import evaluate_encoder, load_radiology_tasks
from benchmarks.paper.runs import (
    create_scale_parser,
    format_mean_std,
    format_paired_difference,
    get_cache_path,
    load_or_compute,
    resolve_scale,
    train_encoder,
)
from benchmarks.paper.scoring import FewShotTask

BASELINES = ("fine-tuned", "multi-task")
# Equation 3 uses only the trace, so without the regulariser isotropic and diagonal are identical.
METHODS: dict[str, dict[str, Any]] = {
    "vanilla": {"variant": "vanilla", "regulariser": 0.0},
    "big": {"variant": "big", "regulariser": 0.0},
    "gaussian": {"regulariser": 0.0},
    "isotropic+reg": {"variant": "isotropic"},
    "diagonal+reg": {},
}
VALIDATION_EPISODE_COUNT = 1000
load_cached_corpus = cache(load_corpus)

type Scores = dict[str, float]


def main() -> None:
    parser = create_scale_parser(__doc__)
    for option, choices in (
        ("--methods", [*BASELINES, *METHODS]),
        ("--tunings", ["adapter", "full"]),
    ):
        parser.add_argument(option, nargs="+", choices=choices, default=choices)
    arguments = parser.parse_args()
    scale = resolve_scale(arguments)
    tasks = load_radiology_tasks(arguments.data)
    results = {
        (tuning, method): [
            evaluate_method(tasks, config, method)
            for config in scale.create_configs(
                adapter=tuning == "adapter", **METHODS.get(method, {})
            )
        ]
        for tuning in arguments.tunings
        for method in arguments.methods
        # A baseline trains once per finding, which is too slow for a short run without an adapter.
        if not (arguments.scale == "short" and method in BASELINES and tuning == "full")
    }
    frozen_scores = evaluate_both_scorers(tasks, scale.backbone, TrainingConfig.variant)
    default_runs = results.get(("adapter", "diagonal+reg"))
    rows = [{"Tuning": "none", "Method": "frozen"} | summarize_runs([frozen_scores], None)] + [
        {"Tuning": tuning, "Method": method} | summarize_runs(runs, default_runs)
        for (tuning, method), runs in results.items()
    ]
    table = pl.DataFrame(rows).fill_null("")
    print_markdown_table("Table 3: F1", table.drop("^(Validation|Learnt).*$"))
    table = table.filter(~pl.col("Method").is_in(BASELINES))
    print_markdown_table(
        "Table 4: episode accuracy on held-out structures, and mean F1 with the learnt scorer",
        table.select("Tuning", "Method", "^Validation.*$", "^Learnt.*$"),
    )


def evaluate_method(
    tasks: Sequence[FewShotTask], config: TrainingConfig, method: str = ""
) -> Scores:
    if method in BASELINES:
        return evaluate_baseline(tasks, config, multi_task=method == "multi-task")
    encoder_name = train_encoder(config, load_cached_corpus(config.seed))
    path = get_cache_path("validation", encoder_name)
    accuracy = load_or_compute(path, partial(_compute_validation_accuracy, config, encoder_name))
    return evaluate_both_scorers(tasks, encoder_name, config.variant) | {"Validation": accuracy}


def evaluate_both_scorers(
    tasks: Sequence[FewShotTask], encoder_name: str, variant: LossVariant
) -> Scores:
    scores = evaluate_encoder(tasks, encoder_name, variant)
    return scores | {"Learnt": evaluate_encoder(tasks, encoder_name, "learnt")["Mean"]}


def summarize_runs(runs: list[Scores], default_runs: list[Scores] | None) -> dict[str, str]:
    """A seed gives all methods the same split and episodes, so the differences are paired."""
    row = {}
    for name in runs[0]:
        values = [run[name] for run in runs]
        row[name] = format_mean_std(values)
        if default_runs and default_runs is not runs and name in ("Mean", "Validation", "Learnt"):
            baseline = [run[name] for run in default_runs]
            row[f"{name} vs default"] = format_paired_difference(values, baseline)
    return row


def _compute_validation_accuracy(config: TrainingConfig, encoder_name: str) -> float:
    """Use the paper's support and query sizes, regardless of those used in training."""
    config = replace(config, support=TrainingConfig.support, queries=TrainingConfig.queries)
    _, mentions = split_by_structure(load_cached_corpus(config.seed), config)
    sampler = EpisodeSampler(mentions, config, "validation")
    vectors = torch.tensor(load_encoder(encoder_name).encode([m.passage for m in sampler.mentions]))
    return compute_episode_accuracy(vectors, sampler, config, VALIDATION_EPISODE_COUNT)


if __name__ == "__main__":
    main()
