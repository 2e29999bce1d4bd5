"""Table 5: meta-train on GLUE tasks, then classify Leopard's tasks from their published draws."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from protorad import Finding
from protorad_schemas.encoder import Passage
from protorad_schemas.training_config import TRACE_WEIGHT, TrainingConfig
from protorad_tasks.embedding.pretrained import load_backbone
from protorad_tasks.training.episodes import LabeledMention

from benchmarks.labelled_sets import print_markdown_table
from benchmarks.paper.runs import (
    SCALES,
    create_scale_parser,
    format_mean_std,
    get_cache_path,
    load_or_compute,
    resolve_scale,
    train_encoder,
)
from benchmarks.paper.scoring import FewShotTask, Metric, embed_tasks

MAX_TOKEN_COUNT = 128  # the paper's sequence length
SHORT_TEST_ROW_COUNT = 400  # per task
LEOPARD_SCALES = SCALES | {"short": replace(SCALES["short"], episodes=150)}


def main() -> None:
    parser = create_scale_parser(__doc__, LEOPARD_SCALES)
    parser.add_argument("--variant", choices=TRACE_WEIGHT, default=TrainingConfig.variant)
    parser.add_argument("--regulariser", type=float, default=0.01)
    arguments = parser.parse_args()
    scale = resolve_scale(arguments, LEOPARD_SCALES)
    is_short = arguments.scale == "short"
    _, tokenizer, _ = load_backbone(scale.backbone)
    test_rows = read_examples(arguments.data / "leopard/tasks.parquet", tokenizer)
    tasks = build_test_tasks(test_rows, is_short=is_short)
    training_rows = read_examples(arguments.data / "leopard/meta_training.parquet", tokenizer)
    # As in the paper, the sampler weights each task by the square root of its size.
    mentions = [
        LabeledMention(Passage(text), text, {task: label})
        for task, text, label in training_rows["task", "text", "label"].rows()
    ]
    configs = scale.create_configs(
        variant=arguments.variant,
        regulariser=arguments.regulariser,
        side_episodes=False,
        validation_share=0.003 if is_short else 0.03,
    )
    results = [measure_accuracy(tasks, scale.backbone, arguments.variant, "frozen", 0)]
    for config in configs:
        encoder_name = train_encoder(config, mentions)
        results += [
            measure_accuracy(tasks, encoder_name, arguments.variant, "trained", config.seed),
            measure_accuracy(tasks, encoder_name, "learnt", "trained, learnt scorer", config.seed),
        ]
    print_results(pl.concat(results))


def read_examples(path: Path, tokenizer: Any) -> pl.DataFrame:
    """Join each sentence pair into one `text`, truncating the longer sentence first."""
    rows = pl.read_parquet(path)
    separator = f" {tokenizer.sep_token} "

    def join_and_truncate(text: str, text_pair: str | None) -> str:
        if len(text) + len(text_pair or "") + 3 <= MAX_TOKEN_COUNT:
            return text + separator + text_pair if text_pair else text
        tokens = tokenizer(text, text_pair, truncation=True, max_length=MAX_TOKEN_COUNT)
        spans = zip(tokens.sequence_ids(), tokens.encodings[0].offsets, strict=True)
        ends = {sequence_id: end for sequence_id, (_, end) in spans}
        return separator.join(s[: ends.get(i, 0)] for i, s in enumerate((text, text_pair)) if s)

    pairs = rows.select("text", "text_pair").rows()
    text_by_pair = {pair: join_and_truncate(*pair) for pair in set(pairs)}
    return rows.with_columns(text=pl.Series([text_by_pair[pair] for pair in pairs]))


def build_test_tasks(rows: pl.DataFrame, *, is_short: bool) -> list[FewShotTask]:
    if is_short:
        rank = pl.int_range(pl.len()).shuffle(seed=0).over("task", "split")
        rows = rows.filter((pl.col("split") == "train") | (rank < SHORT_TEST_ROW_COUNT))
    zero = pl.lit(0, pl.UInt32)
    rows = rows.with_columns(passages=pl.concat_list(pl.struct("text", start=zero, end=zero)))
    tasks = []
    for (name,), task_rows in rows.group_by("task", maintain_order=True):
        classes = task_rows["label"].unique().sort().to_list()
        # Every row has one passage, so these required fields have no effect.
        fields = {"body_part": "none", "grouping": "impression", "when_unmentioned": classes[0]}
        finding = Finding.model_validate({"name": name, "classes": classes, **fields})
        tasks.append(FewShotTask(finding, task_rows))
    return tasks


def measure_accuracy(
    tasks: list[FewShotTask], encoder_name: str, metric: Metric, method: str, seed: int
) -> pl.DataFrame:
    def compute_rows() -> list[dict]:
        embeddings = embed_tasks(tasks, encoder_name)
        results = []
        for task in tasks:
            bags = task.build_bags(embeddings, metric)
            is_test = (task.rows["split"] == "eval").to_numpy()
            for shots, draw in task.rows.select("shots", "draw").drop_nulls().unique().rows():
                is_support = (task.rows["shots"] == shots) & (task.rows["draw"] == draw)
                y_pred = task.predict_classes(bags, is_support.fill_null(False).to_numpy(), metric)
                accuracy = np.mean(y_pred[is_test] == task.labels[is_test])
                results.append({"shots": shots, "task": task.finding.name, "accuracy": accuracy})
        return results

    rows = load_or_compute(get_cache_path("leopard", tasks, encoder_name, metric), compute_rows)
    return pl.DataFrame(rows).with_columns(method=pl.lit(method), seed=seed)


def print_results(results: pl.DataFrame) -> None:
    published = pl.read_csv(Path(__file__).with_name("published.csv"), comment_prefix="#")
    means = published.group_by("shots").agg(pl.lit("Mean").alias("task"), pl.col(pl.Float64).mean())
    published = pl.concat([published, means]).with_columns(pl.col(pl.Float64).round(1).cast(str))
    seed_means = results.group_by("shots", "method", "seed", maintain_order=True).agg(
        pl.col("accuracy").mean(), task=pl.lit("Mean")
    )
    measured = (
        pl.concat([results, seed_means], how="diagonal")
        .group_by("shots", "task", "method", maintain_order=True)
        .agg("accuracy")
    )
    cells = pl.Series("accuracy", [*map(format_mean_std, measured["accuracy"].to_list())])
    measured = measured.with_columns(cells).pivot("method", index=["shots", "task"])
    table = published.join(measured, on=["shots", "task"], maintain_order="left")
    for (shots,), rows in table.group_by("shots", maintain_order=True):
        title = f"Accuracy at {shots} shots; ± is over draws and seeds, and for the mean over seeds"
        print_markdown_table(title, rows.drop("shots"))


if __name__ == "__main__":
    main()
