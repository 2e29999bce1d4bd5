"""The Presidio subprocess of deidentification.py, run with its environment's interpreter.

Reads a JSON list of texts from each line of standard input, and writes one line of JSON:
the spans that Presidio detects in each text, and the CPU seconds used.
"""

import json
import sys
import time
from importlib.metadata import version

import tldextract
from presidio_analyzer import AnalyzerEngine, BatchAnalyzerEngine
from presidio_analyzer.nlp_engine import NlpEngineProvider

MODEL = "en_core_web_lg"


def main() -> None:
    name = f"Presidio {version('presidio-analyzer')}, {MODEL} {version(MODEL)}"
    # The e-mail recogniser would otherwise fetch the public suffix list; a copy ships with it.
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    # Presidio's default configuration names this model.
    analyzer = BatchAnalyzerEngine(AnalyzerEngine(nlp_engine=NlpEngineProvider().create_engine()))
    analyzer.analyze_iterator(["Seen by Dr. Okafor in Leeds."], language="en")
    print(json.dumps(name), flush=True)
    for line in sys.stdin:
        texts = json.loads(line)
        start_time = time.process_time()
        results = analyzer.analyze_iterator(texts, language="en", batch_size=64)
        seconds = time.process_time() - start_time
        spans = [[(entity.start, entity.end) for entity in result] for result in results]
        print(json.dumps({"spans": spans, "seconds": seconds}), flush=True)


if __name__ == "__main__":
    main()
