"""medspaCy and SetFit, run in a separate environment: read a JSON job, and write predictions.

Both receive the sentences that protorad grouped, so that only the classifier differs.
"""

import json
import sys
import tempfile
from pathlib import Path


def predict_with_medspacy(job: dict) -> list[bool]:
    import medspacy
    from loguru import logger
    from medspacy.ner import TargetRule

    logger.remove()
    nlp = medspacy.load()
    nlp.get_pipe("medspacy_target_matcher").add(
        TargetRule("term", "FINDING", pattern=job["pattern"])
    )
    return [
        any(not (ent._.is_negated or ent._.is_hypothetical or ent._.is_family) for ent in doc.ents)
        for doc in nlp.pipe(job["texts"])
    ]


def predict_with_setfit(job: dict) -> list[bool]:
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    if len(set(job["labels"])) < 2:
        return job["labels"][:1] * len(job["texts"])
    model = SetFitModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    examples = Dataset.from_dict({"text": job["examples"], "label": list(map(int, job["labels"]))})
    with tempfile.TemporaryDirectory() as output_directory:
        # Default arguments, except a cap on the steps, which are quadratic in the example count.
        steps = -1 if len(examples) <= 32 else 60
        options = TrainingArguments(
            output_directory, max_steps=steps, report_to="none", save_strategy="no"
        )
        Trainer(model, options, train_dataset=examples).train()
    return [bool(prediction) for prediction in model.predict(job["texts"])]


if __name__ == "__main__":
    peers = {"medspaCy": predict_with_medspacy, "SetFit": predict_with_setfit}
    job = json.load(sys.stdin)
    Path(sys.argv[1]).write_text(json.dumps(peers[job["peer"]](job)))
