"""E-mail, web and IP addresses, and phone, fax and pager numbers."""

import re
from collections.abc import Iterator

from protorad_tasks.deidentification.detectors.regex_utils import (
    THREE_DIGITS,
    compile_verbose,
    drop_measurements,
    find_spans,
    find_spans_near,
)
from protorad_tasks.deidentification.spans import Span

_EMAIL = compile_verbose(r"(?<![\w.%+'-]) [\w.%+'-]++ @ [\w-]++ (?:\.[\w-]++)++")
_SPELLED_EMAIL = compile_verbose(r"""
    (?<![\w.-]) [\w.-]++ (?: [ ]dot[ ]\w++ ){0,3} [ ]? (?: (?<=[ ])at(?=[ ]) | [(\[]at[)\]] ) [ ]?
    [\w-]++ (?: (?:[ ]dot[ ]|\.) [\w-]++ ){0,2}? (?:[ ]dot[ ]|\.) (?:com|org|net|edu|gov|uk|au) \b
""")
_WEB_HINT = re.compile(r"://|\.[a-z]{2}|:\w{0,4}:")
_URL = compile_verbose(r"""
    (?: \b(?:https?|s?ftp):// | \bwww\. ) (?: [.,;:!?)']{0,9}+ [^\s<>"\0.,;:!?)'] )++
  | (?<![\w.-]) (?:[\w-]++\.){1,6}
    (?: com | org | net | edu | gov | info | io | health | example | (?:nhs|co|ac)\.[a-z]{2} )
    (?![\w-]) (?:\.(?-i:[a-z]{2})\b)? (?::\d{2,5})? (?: / (?: [.?:]?+ [\w/=&%#~+-] )*+ )?
  | (?<![\w:]) (?: (?:[\da-f]{1,4}:){7} | (?:[\da-f]{1,4}:){2,6}: (?:[\da-f]{1,4}:){0,4} )
    [\da-f]{1,4} \b
""")
_IP = re.compile(r"\d(?<!\d\d)(?<!\d\.\d)\d{0,2}(?:\.\d{1,3}){3}(?!\.?\d)")
_PHONE = compile_verbose(r"""
    (?=[\d(+]) (?: (?<!\d) (?:\+?1[ .-]?)? (?:\(\d{3}\)[ -]?|\d{3}[ .-]) \d{3}[ .-]\d{4}
      | (?<![\w+]) \+\d (?: [ .()-]{0,2} \d ){7,14}
      | (?<![\w./-]) \(?0\d{1,4}\)? [ ] \d{3,4} [ -]? \d{3,4}
      | (?<![\w./-]) (?: [6-9]\d{4} [ -] \d{5} | 1[38]00 [ ]\d{3} [ ]\d{3} )
      | (?<![\w./-]) 0\d (?:[ .]\d\d){4}
    ) (?!\d) (?: ,?[ ]? (?:x|ext\.?|extension) [ ]? \d{1,6} )?
""")
_LABELLED_PHONE = compile_verbose(r"""
    \b (?: (?:tele)?phone | tel | ph | fax | cell | mob(?:ile)? | pager | pgr | bleep | beeper
         | call(?:ed|[ ]?back)? | contact | extn? | (?:at|on)[ ]extension )
    (?: [ :.#]{1,4} (?: number | no | at | on | is ) ){0,2} [ \t:.#]{0,4}
    (?! \d{4}-\d\d-\d\d | (?<=at[ ])\d{4}\b(?!-) | \d\d?[.-]\d\d?[.-]\d\d )
    ( \(?\d (?: [ .()-]{0,2} \d ){3,14} ) (?![\d/:])
  | \b (?: called | phoned | reached ) [^.\n]{1,30}? [ ](?:at|on)[ ] ( \d{3}[ ]\d{4} ) \b
  | \b (?: ext\. | extn | bleep | pager ) [ :\#]{0,2} ( \d{3} ) \b
""")
_EXTENSION = re.compile(r"[xX](?<=[^\d\s][ (].)(?<![mcMC][mM]..)\d{4,5}\b")
_LOCAL_PHONE = re.compile(r"(?<![\w./-])[2-9]\d\d[.-]\d{4}(?![\w-])")


def find_internet_addresses(text: str) -> Iterator[Span]:
    if "@" in text:
        yield from find_spans(_EMAIL, text, "EMAIL")
    if any(hint in text.lower() for hint in ("(at)", " dot ", "[at]")):
        yield from find_spans(_SPELLED_EMAIL, text, "EMAIL")
    yield from find_spans_near(_WEB_HINT, _URL, text, "URL", lookback=80)
    yield from find_spans(_IP, text, "URL")


def find_phone_numbers(text: str) -> Iterator[Span]:
    if THREE_DIGITS.search(text):
        yield from find_spans(_PHONE, text, "PHONE")
        labelled = find_spans_near(THREE_DIGITS, _LABELLED_PHONE, text, "PHONE", lookback=32)
        yield from drop_measurements(labelled, text)
        for regex in (_LOCAL_PHONE, _EXTENSION):
            yield from drop_measurements(find_spans(regex, text, "PHONE"), text)
