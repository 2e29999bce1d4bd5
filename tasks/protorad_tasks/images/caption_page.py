"""Render a caption check as an HTML page with the paper's figures."""

import numpy as np

from protorad_tasks.classification.neighbors import find_nearest_neighbors
from protorad_tasks.images.caption_check import CaptionCheck
from protorad_tasks.reporting.plots import create_axes, render_svg
from protorad_tasks.reporting.templating import load_template

_BIN_COUNT = 30


def render_caption_page(check: CaptionCheck) -> str:
    return load_template("captions.html").render(
        check=check,
        rows=check.captions.rows(named=True),
        score_plot=_plot_scores(check),
        neighbour_plot=_plot_neighbour_distances(check),
        roc_plot=_plot_roc_curves(check) if check.roc_curves else None,
    )


def _plot_scores(check: CaptionCheck) -> str:
    with create_axes() as axes:
        axes.hist(check.scorer.held_out_scores, _BIN_COUNT, color="#b4bcc8")
        for index, (score, p_value) in enumerate(check.captions["score", "p_value"].iter_rows()):
            axes.axvline(score, color=f"C{index}", label=f"{index + 1}: p = {p_value:.3f}")
        axes.set(xlabel="s_T", ylabel="Held-out texts")
        return render_svg(axes)


def _plot_neighbour_distances(check: CaptionCheck) -> str:
    distances, _ = find_nearest_neighbors(check.query_vectors, check.scorer.vectors, check.scorer.k)
    bins = np.histogram_bin_edges(distances, _BIN_COUNT).tolist()
    with create_axes() as axes:
        for index, row in enumerate(distances):
            axes.hist(row, bins, histtype="step", color=f"C{index}", lw=1.5, label=f"{index + 1}")
        axes.set(xlabel="Cosine distance", ylabel="Nearest texts")
        return render_svg(axes)


def _plot_roc_curves(check: CaptionCheck) -> str:
    with create_axes() as axes:
        axes.plot([0, 1], [0, 1], ":", color="grey")
        for index, curve in check.roc_curves.items():
            label = f"{index + 1}: AUROC {check.captions['auroc'][index]:.2f}"
            axes.plot(*curve, color=f"C{index}", label=label)
        axes.set(xlabel="False positive rate", ylabel="True positive rate")
        return render_svg(axes)
