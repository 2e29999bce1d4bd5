"""Generate an endless stream of training texts, with a label for every character."""

import random
import re
from collections.abc import Iterator, Sequence
from string import ascii_lowercase

from protorad_tasks.deidentification.normalization import NormalizedText
from protorad_tasks.deidentification.phi_tagger.decoding import IDENTIFIER_TYPES
from protorad_tasks.deidentification.spans import BLANK
from protorad_tasks.training.phi_tagger.corpus import Document, Fragment
from protorad_tasks.training.phi_tagger.resampling import IdentifierSampler, match_case
from protorad_tasks.training.phi_tagger.vocabulary import Vocabulary

_CLASSES = (None, *IDENTIFIER_TYPES)
_LONG_WORD = re.compile(r"[A-Za-z]{6,}")
_SENTENCE_END = re.compile(r"(?<=[a-z]{3}\.)(?=\s)")


class DocumentAugmenter:
    def __init__(
        self, documents: Sequence[Document], vocabulary: Vocabulary, rng: random.Random
    ) -> None:
        self._documents = documents
        self._vocabulary = vocabulary
        self._rng = rng
        self._identifiers = IdentifierSampler(documents, vocabulary, rng)
        self._term_lists = [
            terms for name, terms in vocabulary.terms.items() if name.startswith("medical")
        ]
        self._term_lists.append(vocabulary.medical_phrases)
        words = _LONG_WORD.findall(" ".join(vocabulary.medical_phrases))
        self._medical_words = sorted({word for word in words if word.islower()})

    def iter_samples(self) -> Iterator[tuple[str, bytes]]:
        """Yield normalized texts, each with the class of every character."""
        rng = self._rng
        while True:
            if rng.random() < 0.2:
                document = [Fragment(self._sample_clinical_text(rng.randint(1, 7)))]
            else:
                document = self._sample_document()
            document = self._change_case(self._add_noise(document))
            fragments = [(NormalizedText(text).text, type_) for text, type_ in document]
            labels = b"".join(
                bytes([_CLASSES.index(type_)]) * len(text) for text, type_ in fragments
            )
            yield self._change_layout("".join(text for text, _ in fragments), labels)

    def _sample_document(self) -> Document:
        rng = self._rng
        document = rng.choice(self._documents)
        if rng.random() < 0.85:
            document = self._identifiers.resample_document(document)
        if rng.random() < 0.3 and len(document) > 4:  # an excerpt, without its surrounding cues
            start = rng.randrange(0, len(document) - 2, 2)
            document = document[start : start + rng.choice((3, 3, 5, 9))]
            document[0] = Fragment(re.split(r"\n|(?<=[a-z]{3}\.) ", document[0].text)[-1])
            document[-1] = Fragment(re.split(r"\n|(?<=[a-z]{3}\.) ", document[-1].text)[0])

        def insert_sentence(_: re.Match[str]) -> str:
            return f" {self._sample_clinical_text(1)}" if rng.random() < 0.08 else ""

        def insert_heading(_: re.Match[str]) -> str:
            if rng.random() < 0.05:
                return f"{rng.choice(('  ', ' | ', ' '))}{rng.choice(fields)}\n"
            return f"\n{self._sample_heading()}\n" if rng.random() < 0.08 else "\n"

        fields = self._vocabulary.terms["medical_fields"]
        extended = [Fragment(f"{self._sample_heading()}\n")] if rng.random() < 0.1 else []
        for text, type_ in document:
            if not type_:
                text = re.sub("\n", insert_heading, _SENTENCE_END.sub(insert_sentence, text))
                if extended and text[:1] in ("\n", ".") and rng.random() < 0.2:
                    text = self._sample_suffix(extended[-1].identifier_type) + text
            extended.append(Fragment(text, type_))
        return extended

    def _sample_heading(self) -> str:
        """Return a line that can adjoin an identifier and must survive, such as an exam title."""
        rng = self._rng
        terms = self._vocabulary.terms
        if rng.random() < 0.4:
            parts = [rng.choice(terms["modalities"]), rng.choice(terms["body_parts"])]
            rng.shuffle(parts)
            heading = " ".join(parts)
        else:
            heading = self._sample_term()
        return rng.choice((str.upper, str.upper, str.title, str))(heading)

    def _sample_term(self) -> str:
        """Vary the last digit of each number, which keeps an age below 90."""
        rng = self._rng
        term = rng.choice(rng.choice(self._term_lists))
        return re.sub(r"\d(?!\d)", lambda _: str(rng.randint(1, 9)), term)

    def _sample_suffix(self, identifier_type: str | None) -> str:
        """Return the degree that can follow a name, or the state that can follow a place."""
        vocabulary = self._vocabulary
        suffixes = {"NAME": vocabulary.terms["credentials"], "PLACE": vocabulary.regions}
        if identifier_type not in suffixes:
            return ""
        return self._rng.choice((", ", ", ", " ")) + self._rng.choice(suffixes[identifier_type])

    def _sample_clinical_text(self, sentence_count: int) -> str:
        """Return text without identifiers, dense with rare terms."""
        rng = self._rng
        sentences = []
        for _ in range(sentence_count):
            draw = rng.random()
            if draw < 0.3:
                sentence = rng.choice(self._vocabulary.radiology_sentences)
            elif draw < 0.45:
                sentence = rng.choice(self._vocabulary.medical_sentences)
            else:
                frame = rng.choice(self._vocabulary.terms["frames"])
                sentence = re.sub("_", lambda _: self._sample_term(), frame)
                sentence = sentence.title() if rng.random() < 0.12 else sentence
            sentences.append(sentence[0].upper() + sentence[1:])
        return rng.choice(" \n").join(sentences)

    def _add_noise(self, document: Document) -> Document:
        """Misspell and replace words, corrupt accents, and imitate an earlier pass's masks."""
        rng = self._rng
        rate = rng.choice((0, 0.03, 0.15))
        mask_rate = rng.choice((0, 0, 0, 0, 0, 0.6, 1))

        def perturb_word(match: re.Match[str]) -> str:
            word = match[0]
            if rng.random() > rate:
                return word
            if word.islower() and rng.random() < 0.4:
                return rng.choice(self._medical_words) if rng.random() < 0.8 else BLANK
            index = rng.randrange(1, len(word) - 1)
            letter = match_case(rng.choice(ascii_lowercase), word[-1])
            edits = ("", letter, word[index] + letter, word[index] * 2)
            return word[:index] + rng.choice(edits) + word[index + 1 :]

        noisy = []
        for text, type_ in document:
            if not type_:
                noisy.append(Fragment(_LONG_WORD.sub(perturb_word, text) if rate else text))
            elif rng.random() < mask_rate:
                noisy.append(Fragment(BLANK))
            elif not text.isascii() and rng.random() < 0.15:
                mojibake = text.encode().decode("cp1252", errors="replace")
                noisy.append(
                    Fragment(rng.choice((mojibake, re.sub(r"[^ -~]", "\ufffd", text))), type_)
                )
            else:
                noisy.append(Fragment(text, type_))
        return noisy

    def _change_case(self, document: Document) -> Document:
        draw = self._rng.random()
        if draw < 0.22:
            return [Fragment(text.lower(), type_) for text, type_ in document]
        if draw < 0.32:
            return [Fragment(text.upper(), type_) for text, type_ in document]
        if draw < 0.35:
            return [Fragment(text.title(), type_) for text, type_ in document]
        if draw < 0.42:  # only the identifiers
            convert = self._rng.choice((str.upper, str.lower))
            return [Fragment(convert(text) if type_ else text, type_) for text, type_ in document]
        return document

    def _change_layout(self, text: str, labels: bytes) -> tuple[str, bytes]:
        """Wrap lines, join lines, or lose spaces or punctuation."""
        rng = self._rng
        draw = rng.random()
        if draw < 0.2:
            width = rng.randint(35, 85)
            return re.sub(rf"(?m)(?=.{{{width}}})(.{{1,{width}}}) ", "\\1\n", text), labels
        if draw < 0.28:
            return text.replace("\n", " "), labels
        if draw < 0.36:
            pattern = rng.choice((r"\n", r"(?<=[.:,]) ", r" (?=[A-Z][a-z])"))
            removed = {m.start() for m in re.finditer(pattern, text) if rng.random() < 0.4}
        elif draw < 0.4:
            removed = {m.start() for m in re.finditer(r"[.,:;](?=\s)", text)}
        else:
            return text, labels
        kept = [index for index in range(len(text)) if index not in removed]
        return "".join(text[index] for index in kept), bytes(labels[index] for index in kept)
