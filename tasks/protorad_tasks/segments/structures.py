"""The `structure` grouping: sentences about one structure, and any assessment that follows."""

import re
from collections.abc import Iterator

from protorad_schemas.encoder import Passage
from protorad_schemas.finding import Finding
from protorad_tasks.segments.records import Fragment, Sentence
from protorad_tasks.segments.terms import find_mentions

_MAX_CONTEXT_SENTENCE_COUNT = 2
_ANAPHORA = re.compile(
    r"^(?:\w+,? )?(?:it|its|this|these|they|their|both)\b|^the (?:appearances?|findings?)\b"
    r"|\b(?:the|this|that) (?:ligament|tendon|graft|fib(?:er|re)s)\b",
    re.IGNORECASE,
)
_ASSESSMENT = re.compile(
    r"\b(?:fib(?:er|re)s?|tear\w*|torn|ruptur\w+|stump|\w*continu\w+|sprain\w*|retract\w+|intact"
    r"|graft|bundles?|ligament\w*|tendin\w+|signal|o?edema\w*|acute|chronic|consistent"
    r"|compatible|in keeping)\b",
    re.IGNORECASE,
)
_OTHER_SUBJECT = re.compile(
    r":|\b(?:[apml]cl|cruciate\w*|collateral\w*|menisc\w+|horn|patell\w+|quadriceps|extensor"
    r"|retinacul\w+|poplite\w+|cartilage|chondr\w+|cyst|iliotibial|effusion|marrow|fracture"
    r"|\w+spinat\w+|subscapularis|teres|biceps|cuff|labr\w+|burs\w+|\w*acromi\w+|glenohumeral"
    r"|muscle\w*|bucket)\b",
    re.IGNORECASE,
)


def group_by_structure(sentences: list[Sentence], finding: Finding) -> Iterator[Fragment]:
    for index, sentence in enumerate(sentences):
        passages = _find_structure_mentions(sentence, finding)
        if not passages:
            continue
        text = sentence.text
        for later in sentences[index + 1 : index + 1 + _MAX_CONTEXT_SENTENCE_COUNT]:
            if later.paragraph != sentence.paragraph or _find_structure_mentions(later, finding):
                break
            is_assessment = _ASSESSMENT.search(later.text) or text.endswith(":")
            has_same_subject = is_assessment and not _OTHER_SUBJECT.search(later.text)
            if not (has_same_subject or _ANAPHORA.search(later.text)):
                break
            text = f"{text} {later.text}"
        yield Fragment(finding.structure, text, [p._replace(text=text) for p in passages])


def _find_structure_mentions(sentence: Sentence, finding: Finding) -> list[Passage]:
    if sentence.entity_spans is None:
        return find_mentions(sentence.text, finding)
    return [Passage(sentence.text, *span) for span in sentence.entity_spans]
