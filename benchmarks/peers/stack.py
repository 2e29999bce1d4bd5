"""A pipeline of off-the-shelf libraries to compare with protorad, without validation or storage.

    python stack.py REPORTS.jsonl TERMS.json

Reports have `report_id` and `text`. TERMS maps each finding to its terms; * matches any suffix.
Presidio de-identifies and spaCy's sentencizer splits, each in a process per core. A segment is a
report's sentences that mention a finding; distinct ones pass through MiniLM on OpenVINO in bf16.
Prints JSON with each stage's seconds. Loading and warming the models is not counted.
"""

import json
import multiprocessing
import os
import re
import sys
import time
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

# There is one process per core, so BLAS thread pools would oversubscribe the CPU.
os.environ.update(OPENBLAS_NUM_THREADS="1", BLIS_NUM_THREADS="1")

import spacy
import tldextract
from engines import CORE_COUNT, load_openvino
from presidio_analyzer import AnalyzerEngine, BatchAnalyzerEngine
from presidio_analyzer.nlp_engine import NlpEngineProvider
from presidio_anonymizer import AnonymizerEngine

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SPACY_MODEL = "en_core_web_lg"
BATCH_SIZE = 32
WARM_UP_TEXTS = ["Seen by Dr. Okafor in Leeds on 3 May 2021. Call 212-555-0188. No effusion."]


def main() -> None:
    reports, findings = (Path(name).read_text("utf-8") for name in sys.argv[1:3])
    texts = [json.loads(line)["text"] for line in reports.split("\n") if line.strip()]
    patterns = [compile_terms(terms) for terms in json.loads(findings).values()]
    seconds = {}

    def time_stage(stage: str, function: Callable[..., Any], *arguments: Any) -> Any:
        start_time = time.perf_counter()
        result = function(*arguments)
        seconds[stage] = time.perf_counter() - start_time
        return result

    split_sentences(
        deidentify_texts(WARM_UP_TEXTS)
    )  # before the fork, so that every process starts warm
    with multiprocessing.get_context("fork").Pool(CORE_COUNT) as pool:

        def map_batches(function: Callable[[list], list], items: list) -> list:
            batches = [items[i : i + BATCH_SIZE] for i in range(0, len(items), BATCH_SIZE)]
            return list(chain.from_iterable(pool.map(function, batches, chunksize=1)))

        deidentified = time_stage("deidentify", map_batches, deidentify_texts, texts)
        sentences = time_stage("sentences", map_batches, split_sentences, deidentified)
    segments = time_stage("segments", group_distinct_segments, sentences, patterns)
    embed_texts = load_openvino(ENCODER)
    embed_texts(WARM_UP_TEXTS * 100)
    vectors = time_stage("embed", embed_texts, segments) if segments else []
    summary = {
        "stack": f"Presidio {version('presidio-analyzer')} with {SPACY_MODEL}, spaCy's "
        f"sentencizer, MiniLM-L6 on OpenVINO {version('openvino')}",
        "reports": len(texts),
        "distinct_segments": len(vectors),
        "seconds": seconds,
        "reports_per_second": len(texts) / sum(seconds.values()),
    }
    print(json.dumps(summary))


def deidentify_texts(texts: list[str]) -> list[str]:
    analyzer, anonymizer = load_presidio()
    results = analyzer.analyze_iterator(texts, language="en", batch_size=BATCH_SIZE)
    return [anonymizer.anonymize(*pair).text for pair in zip(texts, results, strict=True)]


def split_sentences(texts: list[str]) -> list[list[str]]:
    return [[sentence.text for sentence in doc.sents] for doc in load_sentencizer().pipe(texts)]


def group_distinct_segments(reports: list[list[str]], patterns: list[re.Pattern[str]]) -> list[str]:
    @cache
    def match_findings(sentence: str) -> list[int]:
        return [index for index, pattern in enumerate(patterns) if pattern.search(sentence)]

    segments = set()
    for sentences in reports:
        groups = {}
        for sentence in sentences:
            for finding in match_findings(sentence):
                groups.setdefault(finding, []).append(sentence)
        segments.update(map(" ".join, groups.values()))
    return sorted(segments)


def compile_terms(terms: list[str]) -> re.Pattern[str]:
    alternatives = (re.escape(term).replace(r"\*", r"\w*").replace(r"\ ", r"\s+") for term in terms)
    return re.compile(rf"\b(?:{'|'.join(alternatives)})\b", re.IGNORECASE)


@cache
def load_presidio() -> tuple[BatchAnalyzerEngine, AnonymizerEngine]:
    # The e-mail recogniser would otherwise fetch the public suffix list; a copy ships with it.
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    if not spacy.util.is_package(SPACY_MODEL):
        sys.exit(f"Install spaCy's {SPACY_MODEL} first.")
    engine = NlpEngineProvider().create_engine()
    engine.nlp["en"].remove_pipe("parser")  # Presidio reads entities and lemmas, never the parse
    return BatchAnalyzerEngine(AnalyzerEngine(nlp_engine=engine)), AnonymizerEngine()


@cache
def load_sentencizer() -> spacy.Language:
    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    return nlp


if __name__ == "__main__":
    main()
