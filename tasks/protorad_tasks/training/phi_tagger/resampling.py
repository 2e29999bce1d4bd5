"""Replace a document's identifiers with random ones, so that the tagger cannot memorize them."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from string import ascii_lowercase, ascii_uppercase, digits

from protorad_tasks.deidentification.lexicon import EPONYMS, PARTICLES, load_english_word_ranks
from protorad_tasks.training.phi_tagger.corpus import Document, Fragment
from protorad_tasks.training.phi_tagger.vocabulary import Vocabulary

WORD_PATTERN = re.compile(r"[^\W\d_]+(?:'[^\W\d_]{2,})?")
_DATE_FORMATS = (
    *("%m/%d/%Y", "%-m/%-d/%y", "%d/%m/%Y", "%d.%m.%y", "%Y-%m-%d", "%d-%b-%Y", "%d%b%y", "%Y%m%d"),
    *("%B %-d, %Y", "%b %-d", "%-d %B %Y", "%-d %b", "%B %Y", "%b '%y", "%-m/%Y", "%-m/%-d", "%B"),
    *("%b. %-dth, %Y", "%-dth of %B", "%B %-dth", "%m-%d-%y", "%Y/%m/%d", "%b-%y", "%d %m %Y"),
)
_TIME_FORMATS = (*[""] * 24, " %H:%M", " %-I:%M %p", " at %H%M", " %H:%M:%S EST", "@%H:%M")
# A word in this many of the corpus's place names is generic, such as "Hospital" or "Road".
_MIN_GENERIC_PLACE_COUNT = 8


def match_case(word: str, template: str) -> str:
    if template.isupper():
        return word.upper()
    return word.lower() if template.islower() else word[:1].upper() + word[1:]


class IdentifierSampler:
    def __init__(
        self, documents: Sequence[Document], vocabulary: Vocabulary, rng: random.Random
    ) -> None:
        self._rng = rng
        values = defaultdict(set)
        for document in documents:
            for text, identifier_type in document:
                values[identifier_type].add(text)
        values["PLACE"].update(vocabulary.terms["places"])
        self._values = {key: sorted(texts) for key, texts in values.items() if key}
        place_words = Counter(
            w.lower() for text in values["PLACE"] for w in WORD_PATTERN.findall(text)
        )
        self._generic_place_words = {
            w for w, count in place_words.items() if count >= _MIN_GENERIC_PLACE_COUNT
        }
        splits = [
            text.split(" ", 1)
            for text in self._values["PLACE"]
            if re.fullmatch(r"[A-Z]\D+ \D+", text)
        ]
        self._place_prefixes = [prefix for prefix, _ in splits]
        self._facility_suffixes = [suffix for _, suffix in splits] + vocabulary.terms[
            "facility_types"
        ]
        self._name_lists = [*vocabulary.given_names.values(), *vocabulary.surnames.values()]
        self._latin_name_lists = [
            names for names in self._name_lists if names[len(names) // 2].isascii()
        ]
        lists = [*vocabulary.given_names.items(), *vocabulary.surnames.items()]
        english_names = [
            name
            for key, names in lists
            if key.startswith(("en_US", "en_GB", "en_IE", "en_NZ"))
            for name in names
        ]
        corpus_names = sorted(
            {w.title() for text in values["NAME"] for w in WORD_PATTERN.findall(text) if len(w) > 2}
        )
        listed_names = vocabulary.terms["given_names"] + vocabulary.terms["surnames"]
        ranks = load_english_word_ranks()
        self._name_pools = {
            "english": english_names,
            "corpus": corpus_names + listed_names,
            "word": sorted(
                {
                    n
                    for n in english_names + corpus_names + listed_names
                    if ranks.get(n.lower(), 1e9) < 12_000
                }
            ),
            "eponym": sorted(EPONYMS),
        }
        self._place_pools = [
            vocabulary.towns,
            vocabulary.towns,
            vocabulary.cities,
            sorted(place_words.keys() - self._generic_place_words),
        ]

    def resample_document(self, document: Document) -> Document:
        """A word is replaced consistently, so that a name still recurs within its document."""
        replacements: dict[str, str] = {}
        return [
            Fragment(self.resample_value(text, identifier_type, replacements), identifier_type)
            if identifier_type
            else Fragment(text)
            for text, identifier_type in document
        ]

    def resample_value(self, text: str, identifier_type: str, replacements: dict[str, str]) -> str:
        rng = self._rng
        if rng.random() < 0.3:
            text = rng.choice(self._values[identifier_type])
        if (
            identifier_type == "PLACE"
            and " " in text
            and not text[0].isdigit()
            and rng.random() < 0.25
        ):
            prefix = rng.choice(
                ("", "", rng.choice(self._place_pools[0]), rng.choice(self._place_prefixes))
            )
            text = f"{prefix or text.split()[0]} {rng.choice(self._facility_suffixes)}"
        match identifier_type:
            case "AGE":
                return re.sub(r"\d+", str(rng.randint(90, 104)), text)
            case "DATE" if rng.random() < 0.5:
                day = datetime(1925, 1, 1) + timedelta(38_500 * rng.random() ** 0.3)
                return day.strftime(rng.choice(_DATE_FORMATS) + rng.choice(_TIME_FORMATS))
            case "DATE":
                return text
            case "ID" | "PHONE":
                return self._shuffle_characters(text)

        def replace_word(match: re.Match[str]) -> str:
            key = match[0].lower()
            if key not in replacements:
                sample = (
                    self._sample_place_word
                    if identifier_type == "PLACE"
                    else self._sample_name_word
                )
                replacements[key] = sample(match[0])
            return match_case(replacements[key], match[0])

        return WORD_PATTERN.sub(replace_word, re.sub(r"\d", lambda _: rng.choice(digits), text))

    def _shuffle_characters(self, text: str) -> str:
        """Randomize the digits, and the letters of a code, but not dictated digits."""
        rng = self._rng
        text = re.sub(r"\d", lambda _: rng.choice(digits), text)
        if re.search(r"\d", text) and rng.random() < 0.7:
            return re.sub(r"[A-Z]", lambda _: rng.choice(ascii_uppercase), text)
        return text

    def _sample_name_word(self, word: str) -> str:
        rng = self._rng
        if word.lower() in PARTICLES or word.lower() in (
            "www",
            "http",
            "https",
            "org",
            "com",
            "at",
            "dot",
        ):
            return word
        if len(word) < 3:
            return "".join(rng.choices(ascii_lowercase, k=len(word)))
        weights = {
            "english": 25,
            "corpus": 20,
            "word": 12,
            "eponym": 3,
            "latin": 22,
            "any": 3,
            "novel": 15,
        }
        (source,) = rng.choices(list(weights), list(weights.values()))
        if source == "novel":
            return self._splice_words(
                *(rng.choice(rng.choice(self._latin_name_lists)) for _ in range(2))
            )
        if source in self._name_pools:
            return rng.choice(self._name_pools[source])
        return rng.choice(
            rng.choice(self._latin_name_lists if source == "latin" else self._name_lists)
        )

    def _sample_place_word(self, word: str) -> str:
        rng = self._rng
        if word.lower() in self._generic_place_words or rng.random() < 0.25:
            return word
        if len(word) < 3 or (word.isupper() and len(word) < 6):
            return "".join(rng.choices(ascii_lowercase, k=len(word)))
        if rng.random() < 0.2:
            return self._sample_name_word(word)
        first, second = (rng.choice(rng.choice(self._place_pools)) for _ in range(2))
        return self._splice_words(first, second) if rng.random() < 0.15 else first

    def _splice_words(self, first: str, second: str) -> str:
        """Return a plausible word that is in no list."""
        return first[: self._rng.randint(2, 5)] + second[self._rng.randint(1, 4) :].lower()
