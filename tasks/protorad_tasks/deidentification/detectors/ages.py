"""Ages over 89, which are rare enough to identify a person."""

import re
from collections.abc import Iterator

from protorad_tasks.deidentification.detectors.regex_utils import (
    UNIT,
    compile_verbose,
    drop_measurements,
    find_spans,
    find_spans_near,
)
from protorad_tasks.deidentification.spans import Span

_OVER_89 = (
    r"(?: 9\d | 1[01]\d | ninety (?:[ -](?:one|two|three|four|five|six|seven|eight|nine))?"
    r"  | (?:one[ -])? hundred (?: [ -]and[ -][a-z]{3,9} )? )"
)
_AGE_HINT = re.compile(r"9\d|1[01]\d|ninet|hundred|[ae]narian")
_AGE = compile_verbose(rf"""
    (?<![\w.]) ( {_OVER_89} (?:\.\d)? ) [ -]?
        (?: (?:years?|yrs?|y)\b\.? (?![ ]ago) | y[./]?o[mf]?\b | y[mf]\b
          | (?:fe)?male\b | (?:wo)?man\b | (?:th|st|nd|rd)[ ]birthday )
  | \b (?: aged? | turn(?:ed|s|ing) | (?:s?he|patient|pt)[ ]is ) (?:[ ]of|/sex|/gender)?
        [ \t:=]{{1,6}} ( 0?{_OVER_89} ) (?! \d | {UNIT} | [ ](?:day|week|month|pound|lb) )
  | \b (?:his|her|their) [ ] (?:(?:early|mid|late)[ -])? ( 90'?s | nineties )
  | (?<=[a-z\0],[ ]) (?=ninety) ( {_OVER_89} ) ,
  | \b ( nonagenarian | centenarian )
""")
_AGE_AND_SEX = re.compile(
    r"(?<![\w.])(9\d|1[01]\d)(?:[ /]|/[A-Za-z]{3,12}/)?[MF]\b|\b[MF][ /,]{1,2}(9\d|1[01]\d)\b"
    r"|(?<=[a-z\0], )(9\d|10\d)(?=, [a-z])"
)


def find_ages(text: str) -> Iterator[Span]:
    if _AGE_HINT.search(text.lower()):
        yield from find_spans_near(_AGE_HINT, _AGE, text, "AGE", lookback=24)
        yield from drop_measurements(find_spans(_AGE_AND_SEX, text, "AGE"), text)
