"""Figure 11 and Table 9: the effect of the regulariser's weight on F1 and on the prototypes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from protorad_schemas.training_config import TrainingConfig
from protorad_tasks.reporting.plots import plot_mean_and_deviation

from benchmarks.labelled_sets import print_markdown_table
from benchmarks.paper.downstream import draw_split, load_radiology_tasks
from benchmarks.paper.runs import (
    CACHE_DIRECTORY,
    create_scale_parser,
    format_mean_std,
    format_paired_difference,
    get_cache_path,
    load_or_compute,
    resolve_scale,
    save_plot,
    train_encoder,
)
from benchmarks.paper.scoring import FewShotTask, embed_tasks
from benchmarks.paper.variants import evaluate_method, load_cached_corpus

WEIGHTS = {"short": (0.0, 0.1, 0.5, 5.0), "long": (0.0, 1e-4, 1e-3, 0.01, 0.1, 0.5, 5.0)}
TITLES = {"Mean": "F1, equation 3", "Learnt": "F1, learnt scorer", "Validation": "Validation"}


def main() -> None:
    parser = create_scale_parser(__doc__)
    parser.add_argument("--plots", type=Path, default=CACHE_DIRECTORY, help="the output directory")
    arguments = parser.parse_args()
    scale = resolve_scale(arguments)
    tasks = load_radiology_tasks(arguments.data)
    results = {
        f"{weight:g}": pl.DataFrame(
            evaluate_method(tasks, config) | measure_prototypes(tasks, config)
            for config in scale.create_configs(regulariser=weight)
        )
        for weight in WEIGHTS[arguments.scale]
    }
    baseline = results["0"]["Mean"].to_list()
    rows = [
        {"λ": weight}
        | {title: format_mean_std(runs[name].to_list()) for name, title in TITLES.items()}
        | {"F1 vs λ = 0": format_paired_difference(runs["Mean"].to_list(), baseline)}
        | runs.select("Distance between means", "Norm of variance × 100").mean().row(0, named=True)
        for weight, runs in results.items()
    ]
    print_markdown_table("Diagonal Gaussians, with an adapter", pl.DataFrame(rows))
    curves = {
        title: 100 * np.array([runs[name] for runs in results.values()])
        for name, title in TITLES.items()
    }
    svg = plot_mean_and_deviation(list(results), curves, "λ", "Percent")
    save_plot(arguments.plots, "regulariser", svg)


def measure_prototypes(tasks: Sequence[FewShotTask], config: TrainingConfig) -> dict[str, float]:
    """Use the unit vectors of one support set, and average over the findings."""
    encoder_name = train_encoder(config, load_cached_corpus(config.seed))

    def compute_statistics() -> dict[str, float]:
        embeddings = embed_tasks(tasks, encoder_name)
        prototypes = [
            t.fit_support(t.build_bags(embeddings, "diagonal"), draw_split(t, 0)[0], "diagonal")
            for t in tasks
        ]
        norms = np.linalg.norm([p.variances for p in prototypes], axis=2)
        distances = [np.linalg.norm(p.means[0] - p.means[1]) for p in prototypes]
        return {
            "Distance between means": float(np.mean(distances)),
            "Norm of variance × 100": 100 * norms.mean(),
        }

    return load_or_compute(get_cache_path("shapes", tasks, encoder_name), compute_statistics)


if __name__ == "__main__":
    main()
