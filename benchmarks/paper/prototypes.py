"""Figures 3, 12 and 13: a trained encoder's prototypes, by the number of examples."""

from pathlib import Path

import numpy as np
import polars as pl
from sklearn.manifold import TSNE

from protorad_tasks.classification.bags import PassageBags
from protorad_tasks.embedding.loading import load_encoder
from protorad_tasks.reporting.plots import plot_embeddings, plot_mean_and_deviation, plot_variances

from benchmarks.labelled_sets import create_argument_parser, print_markdown_table
from benchmarks.paper.downstream import (
    average_by_column,
    compute_f1_by_split,
    draw_split,
    iter_splits,
    load_radiology_tasks,
)
from benchmarks.paper.runs import (
    CACHE_DIRECTORY,
    format_mean_std,
    get_cache_path,
    load_or_compute,
    save_plot,
)
from benchmarks.paper.scoring import FewShotTask, Metric, embed_tasks

SHOT_COUNTS = (1, 2, 4, 8, 16, 32, 64)
METRIC_TITLES: dict[Metric, str] = {
    "vanilla": "means alone",
    "diagonal": "equation 3",
    "learnt": "learnt scorer",
}


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--encoder", help="a name or directory; default: the bundled encoder")
    parser.add_argument("--draws", type=int, default=50)
    parser.add_argument("--plots", type=Path, default=CACHE_DIRECTORY, help="the output directory")
    arguments = parser.parse_args()
    tasks = load_radiology_tasks(arguments.data)
    seeds = range(arguments.draws)
    embeddings = embed_tasks(tasks, arguments.encoder)
    encoder_digest = load_encoder(arguments.encoder).identity.digest

    def compute_f1_by_draw(metric: Metric, shot_count: int) -> list[float]:
        scores = load_or_compute(
            get_cache_path("stability", tasks, encoder_digest, metric, shot_count, seeds),
            lambda: [
                compute_f1_by_split(t, embeddings, metric, iter_splits(t, 0, seeds, shot_count))
                for t in tasks
            ],
        )
        return [average_by_column(tasks, draw)["Mean"] for draw in np.transpose(scores)]

    curves = {
        title: np.array([compute_f1_by_draw(metric, shot_count) for shot_count in SHOT_COUNTS])
        for metric, title in METRIC_TITLES.items()
    }
    cells = {title: [*map(format_mean_std, curve)] for title, curve in curves.items()}
    table = pl.DataFrame({"Examples": SHOT_COUNTS} | cells)
    print_markdown_table("Mean F1 on one test half; ± is over draws of examples", table)
    percentages = {title: 100 * curve for title, curve in curves.items()}
    ticks = list(map(str, SHOT_COUNTS))
    inputs = {task.finding.name: (task, task.build_bags(embeddings, "diagonal")) for task in tasks}
    plots = {
        "stability": plot_mean_and_deviation(ticks, percentages, "Examples per class", "Mean F1"),
        "variance": plot_class_variances(*inputs["lung_nodule_risk"]),
        "t-sne": plot_t_sne(*inputs["lumbar_nerve_root_compression"]),
    }
    for name, svg in plots.items():
        save_plot(arguments.plots, name, svg)


def plot_class_variances(task: FewShotTask, bags: PassageBags) -> str:
    variances = task.fit_support(bags, np.ones(bags.segment_count, bool), "diagonal").variances
    fractions = np.sort(variances)[:, -10:].sum(1) / variances.sum(1)
    print(
        f"\nFraction of each class's variance in the top 10 of {variances.shape[1]} dimensions: "
        f"{fractions.round(3)}"
    )
    return plot_variances(variances, task.finding.class_names)


def plot_t_sne(task: FewShotTask, bags: PassageBags) -> str:
    is_support, _ = draw_split(task, 0)
    is_error = task.predict_classes(bags, is_support, "diagonal") != task.labels
    return plot_embeddings(
        TSNE(random_state=0).fit_transform(bags.centroids),
        task.rows["label"].to_numpy()[bags.has_passages],
        is_error[bags.has_passages],
        task.finding.class_names,
        "t-SNE coordinate",
    )


if __name__ == "__main__":
    main()
