"""Compare the paper's tagger of spinal levels and knee structures with the rules."""

from functools import partial

import polars as pl

from protorad_schemas.training_config import TaggerTrainingConfig
from protorad_tasks.artifacts.encoder_training import train_and_save_tagger
from protorad_tasks.segments.tagger import SegmentTagger, load_segment_tagger

from benchmarks.labelled_sets import create_argument_parser, print_markdown_table
from benchmarks.paper.downstream import evaluate_encoder, load_radiology_tasks
from benchmarks.paper.runs import format_mean_std, get_cache_path, load_or_compute
from benchmarks.paper.scoring import FewShotTask


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=["written", "lumbar"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--backbone", default=TaggerTrainingConfig.backbone)
    parser.add_argument("--steps", type=int, default=TaggerTrainingConfig.steps)
    parser.add_argument("--learning-rate", type=float, default=TaggerTrainingConfig.learning_rate)
    arguments = parser.parse_args()

    def load_tasks(tagger: SegmentTagger | None) -> list[FewShotTask]:
        tasks = load_radiology_tasks(arguments.data, arguments.sets, tagger)
        return [task for task in tasks if task.finding.grouping in ("levels", "structure")]

    rule_tasks = load_tasks(None)
    runs = []
    for seed in range(arguments.seeds):
        config = TaggerTrainingConfig(
            arguments.backbone, arguments.steps, arguments.learning_rate, seed
        )
        path = get_cache_path("taggers", config)
        f1 = load_or_compute(
            path.with_suffix(".json"), partial(train_and_save_tagger, path, config)
        )
        print(f"{config}: F1 {f1:.3f} on held-out sentences of the corpus", flush=True)
        runs.append(measure_segmentation(load_tasks(load_segment_tagger(path)), rule_tasks))
    rows = [
        (name, format_mean_std([value]), format_mean_std([run[name] for run in runs]))
        for name, value in measure_segmentation(rule_tasks, rule_tasks).items()
    ]
    table = pl.DataFrame(rows, ["Percent", "Rules", "Tagger"], orient="row")
    print_markdown_table("The bundled encoder and the learnt scorer; ± is over seeds", table)


def measure_segmentation(
    tasks: list[FewShotTask], rule_tasks: list[FewShotTask]
) -> dict[str, float]:
    rows = pl.concat(task.rows.drop_nulls("report_id") for task in tasks)
    rule_rows = pl.concat(task.rows.drop_nulls("report_id") for task in rule_tasks)
    positives = rows.filter(label="present")
    masks = {
        "Labelled segments with text": rows["text"] != "",
        "Positive segments with a mention": positives["passages"].list.len() > 0,
        "Segments identical to the rules'": rows["text"] == rule_rows["text"],
    }
    f1_scores = {f"F1, {name}": f1 for name, f1 in evaluate_encoder(tasks, None, "learnt").items()}
    return {name: mask.to_numpy().mean() for name, mask in masks.items()} | f1_scores


if __name__ == "__main__":
    main()
