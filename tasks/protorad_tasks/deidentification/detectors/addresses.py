"""Street addresses and postcodes."""

import re
from collections.abc import Iterator

from protorad_tasks.deidentification.detectors.regex_utils import (
    CLINICAL_CODE,
    compile_verbose,
    find_spans,
    find_spans_near,
)
from protorad_tasks.deidentification.lexicon import FUNCTION_WORDS, STATES
from protorad_tasks.deidentification.spans import Span
from protorad_tasks.deidentification.tokenization import get_features

_AUSTRALIAN_STATES = frozenset({"nsw", "vic", "qld", "tas", "act", "wa", "sa", "nt"})

# The whole field value, up to a period, a column boundary or the next label.
_ADDRESS_FIELD = compile_verbose(r"""
    (?<!mail[ ]) (?<!ip[ ]) (?<!web[ ]) \b addr(?:ess)? [ ]?: [ \t]{0,20}
    ( (?: (?! \w{1,20}: ) [\w'\#/-]{1,30}+ (?: (?<=\b[nsewpo])\. | \.(?=,) )?
          (?: ,?[ ](?![ ]) )? ){1,16} )
""")
_STREET = compile_verbose(r"""
    (?=\d) (?<![\w./-]) \d{1,6}[a-z]? (?:[/-]\d{1,4})? ,? [ ]
    (?P<name> (?: (?: [a-z][a-z'-]{0,20} | \d{1,3}(?:st|nd|rd|th) | (?:[nsew]|st|mt)\. )
                  [ ] ){1,4}? )
    (?: (?P<unambiguous> street | avenue | ave | road | rd | boulevard | blvd | lane | parkway
                       | pkwy | highway | hwy | terrace | tce | plaza | parade | pde | esplanade
                       | marg | nagar | mews | turnpike | expressway | broadway )
      | (?P<ambiguous> st | drive | dr | court | ct | way | place | pl | ln | circle | square
                     | trail | close | crescent | gardens | grove | row | loop | pike | walk | quay
                     | circuit | cl | cres | rise | path | hill | park ) ) \b
    (?: [ ] (?-i:[NS][EW]|North|South|East|West) \b )?
    (?: \.?,?[ ] (?: apt | suite | ste | unit | flat | floor | \# ) [ .\#]{0,2} \w?\d\w{0,4} )?
""")
_NUMBER = re.compile(r"\d+")
_POSTCODE = re.compile(
    rf"""\b(?: (?= [A-Za-z]++[., ]{{1,3}}\d{{5}} )
        (?i:{"|".join(sorted(STATES))}) [., ]{{1,3}} ( \d{{5}} (?:-\d{{4}})? )
      | (?:{"|".join(_AUSTRALIAN_STATES).upper()}) [ ] ( \d{{4}} )
      | (?i: zip (?:[ ]?code)? | post(?:al)?[ ]?code ) [ :#]{{1,4}} ( \d{{4,6}} (?:-\d{{4}})? )
      | (?i: ( \d{{1,6}} [ ] (?:route|highway|hwy) [ ] \d{{1,4}} ) )
      | (?i: ( p\.?[ ]?o\.?[ ]box [ ] \d{{1,6}} ) )
      | (?i: ( (?:suite|apt|apartment) [ .#]{{1,3}} \d{{1,4}}[a-z]? ) )
      | (?i: ( (?:plot|flat|shop|house|door|survey) [ ]no [ .:]{{1,3}} \d[\w/-]{{0,8}} ) )
      | (?i: ( \d{{1,4}},? [ ] (?:rue|calle|avenida|rua) [ ]
               (?:[dl][aeiou][ls]?[ ]){{0,2}} [a-z]++ ) )
      | ( [A-Z][a-z]{{2,20}} (?:strasse|allee|platz|straat|laan|weg|gatan) [ ] \d{{1,4}}[a-z]? )
      | ( [A-Z]{{1,2}}\d[A-Z\d]? [ ] \d (?!ND|RD|TH|ST|HR|FS)[ABD-HJLNP-UW-Z]{{2}} )  # Britain
      | ( [A-Z]\d[A-Z] [ ]? \d[A-Z]\d )  # Canada
    )\b""",
    re.VERBOSE,
)


def find_addresses(text: str) -> Iterator[Span]:
    if "addr" in text.lower():
        for start, end, _ in find_spans(_ADDRESS_FIELD, text, "PLACE"):
            yield Span(start, start + len(text[start:end].rstrip(",. ")), "PLACE")
    if not re.search(r"\d", text):
        return
    for street in filter(_is_street, _STREET.finditer(text)):
        yield Span(*street.span(), "PLACE")
    for span in find_spans_near(_NUMBER, _POSTCODE, text, "PLACE", lookback=28):
        if not CLINICAL_CODE.fullmatch(text[span.start : span.end]):
            yield span


def _is_street(street: re.Match[str]) -> bool:
    words = [get_features(word) for word in street["name"].split()]
    if any(word.key in FUNCTION_WORDS - {"the"} and len(word.key) > 1 for word in words):
        return False
    if street["unambiguous"]:
        return True
    # "3 MONTH CT", "2 bowel loop" and "4 MM ST" also match the street pattern.
    suffix = street["ambiguous"]
    is_title_case = all(word.is_title for word in words) and suffix.istitle()
    if suffix.lower() == "st" and street[0][:2].isdigit():
        return is_title_case or not any(word.is_clinical and word.key != "high" for word in words)
    is_proper_name = is_title_case or any(not word.is_safe for word in words)
    return is_proper_name and not any(word.is_clinical for word in words) and suffix != "CT"
