"""The checks that a text is a readable report."""

from collections.abc import Callable

import polars as pl

from protorad_tasks.ingestion.content import blobs, language, observations
from protorad_tasks.ingestion.readers.encoding import GARBLED_TEXT_PROBLEM, is_garbled

ENCODED_TEXT_PROBLEM = (
    "text contains encoded or binary data, such as Base64, hex or PDF; export it as plain text"
)
PLACEHOLDER_PROBLEM = (
    "text has no findings, only a placeholder, a header or empty sections; export the report's text"
)
FOREIGN_TEXT_PROBLEM = "text is not in English; only English reports are supported"
# De-identification cannot be trusted on a text with one of these problems.
UNMASKABLE_PROBLEMS = (ENCODED_TEXT_PROBLEM, FOREIGN_TEXT_PROBLEM, GARBLED_TEXT_PROBLEM)
CONTENT_PROBLEMS = (*UNMASKABLE_PROBLEMS, PLACEHOLDER_PROBLEM)


def find_content_problems(texts: pl.Series) -> pl.Series:
    """Return the first problem of each text, or null. A null text has no problem."""
    text = pl.col("text")
    has_no_observation = _evaluate_where(
        ~observations.has_evident_observation(text),
        lambda t: not observations.extract_observations(t),
    )
    is_foreign = _evaluate_where(
        ~language.is_evidently_english(text),
        lambda t: language.is_foreign(" ".join(observations.extract_observations(t))),
    )
    checks = {
        ENCODED_TEXT_PROBLEM: blobs.is_binary(text)
        | _evaluate_where(blobs.may_contain_blob(text), blobs.contains_blob),
        GARBLED_TEXT_PROBLEM: _evaluate_where(text.str.contains(r"[^\x00-\x7f]"), is_garbled),
        PLACEHOLDER_PROBLEM: has_no_observation,
        FOREIGN_TEXT_PROBLEM: is_foreign,
    }
    return texts.to_frame("text").select(select_first_problem(checks)).to_series()


def select_first_problem(checks: dict[str, pl.Expr]) -> pl.Expr:
    """Return the first key of `checks` whose expression is true, or null."""
    return pl.coalesce(pl.when(failed).then(pl.lit(problem)) for problem, failed in checks.items())


def _evaluate_where(is_candidate: pl.Expr, predicate: Callable[[str], bool]) -> pl.Expr:
    """Call `predicate` only on the texts that pass a vectorized prefilter."""
    return pl.when(is_candidate).then("text").map_elements(predicate, pl.Boolean)
