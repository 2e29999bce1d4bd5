"""Numeric and textual dates. A year alone is not masked, unless it is a year of birth."""

import re
from collections.abc import Iterator

from protorad_tasks.deidentification.detectors.regex_utils import (
    TWO_DIGITS,
    UNIT,
    compile_verbose,
    drop_measurements,
    find_spans,
    find_spans_near,
)
from protorad_tasks.deidentification.spans import Span

_D = r"(?:3[01]|[12]\d|0?[1-9])"
_M = r"(?:1[0-2]|0?[1-9])"
_YYYY = r"(?:19|20)\d\d"
_UNAMBIGUOUS_MONTH = "january|february|april|june|july|august|september|october|november|december"
_SHORT_MONTH = "jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec"
_MONTH = rf"(?:{_UNAMBIGUOUS_MONTH}|march|may|{_SHORT_MONTH})(?![a-z])"
# Only an abbreviation takes a period: the one in "seen in June. 2 nodules" ends a sentence.
_MONTH_DOT = rf"(?: (?:{_SHORT_MONTH})\. | {_MONTH} )"
_WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_HOLIDAY = (
    r"christmas|thanksgiving|easter|halloween|new[ ]year'?s|diwali|good[ ]friday"
    r"|(?:boxing|labou?r|memorial|independence|anzac|australia|veterans|valentine'?s)[ ]day"
)
_ONES = r"(?:one|two|three|four|five|six|seven|eight|nine)"
_CARDINAL = rf"""(?: ten | eleven | twelve | [a-z]{{3,5}}teen | (?:oh[ ])?{_ONES}
    | (?:twen|thir|for|fif|six|seven|eigh|nine)ty (?:[ -]{_ONES})? ) \b"""
_ORDINAL = rf"""(?: {_D}(?:st|nd|rd|th) | (?:(?:twenty|thirty)[ -])? (?: first | second | third
    | (?:four|fif|six|seven|eigh|nin|ten|eleven|twelf|[a-z]{{3,5}}teen|twentie|thirtie)th ) ) \b"""
_DAY = rf"(?: {_ORDINAL} | {_D}(?!\d) )"
_DAYS = rf"{_DAY} (?: - {_DAY} (?![/-]) )?"
_YEAR = rf"""(?: (?: {_YYYY} | '\d\d ) (?!\d) | (?:nineteen|twenty) [ -] {_CARDINAL}
    | two[ ]thousand (?: [ ](?:and[ ])? {_CARDINAL} )? )"""
_END = rf"(?! [a-z\d] | \.\d | {UNIT} )"

_NUMERIC_DATE = compile_verbose(rf"""
    (?=\d) (?<!\d) (?:
        {_YYYY} [-/.] {_M} [-/.] {_D}
      | {_D} (?: [ ]?[-/][ ]? | [._\\] ) {_D} (?: [ ]?[-/][ ]? | [._\\] ) {_YYYY}
      | {_D} [/-] [a-z]{{3,9}} [/-] {_YYYY}  # a month in any language
      | (?<![\w.-]) {_YYYY} (?:0[1-9]|1[0-2]) (?=\d\d){_D} (?:\d{{4}}(?:\d\d)?)? (?![a-su-z_-])
    ) (?!\d)
""")
# These patterns also match spine levels, sizes and image numbers.
_AMBIGUOUS_DATE = compile_verbose(rf"""
    (?=\d) (?<![\w/]) (?<!\d[.-]) (?:
        (?: {_M}/{_D} | {_D}/{_M} ) /\d\d | (?: {_M}-{_D} | {_D}-{_M} ) -\d\d
      | (?: {_M}\.{_D} | {_D}\.{_M} ) \.\d\d | {_D}[ ]{_D}[ ]{_YYYY} | {_YYYY}[ ]{_M}[ ]\d\d
      | {_M} [/.-] {_YYYY} | {_YYYY} [/-] (?:0[1-9]|1[0-2]) | 0[1-9]/\d\d | {_D}/0[1-9]
      | (?<=[,:][ ]) (?:1[3-9]|2\d|3[01]) / (?:[1-689]|1[0-2]) (?=[.,;])
      | {_D} [ ./-] (?:i{{1,3}}|iv|vi{{0,3}}|ix|xii?) [ ./-] {_YYYY}
    ) (?! [\w/] | \.\d )
""")
# Excludes fractions, muscle power grades and the British "3/12" for three months.
_CUED_DATE = compile_verbose(rf"""
    \b (?: (?<!best[ ]seen[ ]) on | dated? | read | signed | printed |
           do[bis] | lmp | edd
         | mon | tues? | wed | thur?s? | fri | seen(?=[ ]\d\d?/\d\d?[ ]in)
         | (?: since | from | until | prior | comparison | compared[ ](?:to|with) | injury | fall
             | (?: ct | mri? | pet | cxr | xr | x-?rays? | radiographs? | films? | study | exam
                 | scan | surgery | biopsy | visit ) (?: [ ](?:chest|of) )?
           ) (?! [ :]{{1,3}} \d\d?/(?:7|12|52)\b ) )
    (?: [ ](?:yesterday|today), )?
    [ :]{{1,3}} (?! [1-3]/[2-4]\b | [1-5]/5\b ) ( {_M}/\d\d? | {_D}/{_M} )
    (?! [\w/] | \.\d | [ ](?:of|pain|strength|power|images?|slices?)\b )
  | \b (?: dob | d\.o\.b | born (?:[ ]in)? | (?:date|year)[ ]of[ ]birth | yob ) [ :.]{{1,4}}
    ( \d{{6,8}} | \d\d?[ ]\d\d?[ ]\d\d | {_YYYY} ) (?![\w/-])
""")
_CUED_HINT = re.compile(r"\d(?:/\d|\d{3}| \d\d? \d)")
_TEXTUAL_DATE = compile_verbose(rf"""
    (?<![a-z\d]) (?:
        {_YYYY} [ /-] {_MONTH} [ /-] {_D} (?!\d)
      | {_YYYY} [ /-] (?!may\b) {_MONTH} (?! \.?[ ]?\d )
      | {_MONTH} [/-] {_MONTH} (?: [ ] {_YEAR} )?
      | {_ORDINAL} [ ]of[ ] (?:last|this|next|the) [ ]month
      | {_D} [/.-]? {_MONTH} [/.-]? (?: {_YYYY} | \d\d ) (?!\d)
      | {_MONTH_DOT} [ ] {_D} / \d\d (?![\d/])
      | {_MONTH} [/-] (?: {_D}[/-] )? (?: {_YYYY} | \d\d ) (?!\d)
      | {_DAYS} \s{{0,2}} (?:(?:day[ ])?of\s)? {_MONTH_DOT} ,? \s{{0,2}} {_YEAR}
      | {_MONTH_DOT} ,? \s{{0,2}} (?: (?:the[ ])? (?: {_DAYS} | {_CARDINAL} ) ,? \s{{0,2}} )?
        (?:of[ ])? {_YEAR}
      | {_ORDINAL} [ ] (?:of[ ])? {_MONTH} (?![ ]be\b)
      # Without a year, "may" is the month only with a capital or after "on".
      | (?<![/.-]) (?: (?<=on[ ]) | (?! {_DAYS}[ -](?-i:may|MAY) ) ) {_DAYS} [ -]? {_MONTH}
        (?! [ ](?:fracture|be|represent|reflect)\b ) (?: [ ]\d\d (?!:) {_END} )?
      | {_MONTH_DOT} (?: \s? | [ ]the[ ] ) {_DAYS} {_END}
      | (?: spring | summer | autumn | winter | (?<!a[ ])(?-i:Fall) ) [ ] (?:of[ ])? {_YEAR}
      | (?: {_HOLIDAY} ) (?:[ ](?:day|eve))? \b (?![ ](?:disease|tree|factor))
      | (?:(?:last|next)[ ])? {_WEEKDAY} \b (?![ ]night[ ]palsy)
        (?: ,?[ ] (?: (?:the[ ])? {_D}(?:st|nd|rd|th)\b | {_D}/{_D} (?![\d/]) ) )?
      | (?: {_UNAMBIGUOUS_MONTH} ) \b (?![ ](?-i:[A-Z][a-z]))  # April Jones is a person
    )
  | \b (?: in | since | last | this | next | early | late | mid | from | until | of | during ) [ -]
    ( (?-i:March|May|Jan|Feb|Apr|Aug|Sept?|Oct|Nov|Dec) ) \b (?![ -](?:thurner|fracture))
    (?! \.?[ -]?'?\d | [ ]the[ ]\d | [ ]{_ORDINAL} | [/-]{_MONTH} )
  | \b (?: in | since | last ) [ ] ( march | may | jan | feb | apr | aug | sept | nov | dec ) \b
    (?! \.?[ -]?'?\d | [ ]the[ ]\d | [ ]{_ORDINAL} )
""")
_TEXTUAL_HINT = re.compile(
    rf"(?<![a-z])(?:{_MONTH}|{_WEEKDAY}|{_HOLIDAY}|(?:spr|sum|aut|win|fal)\w+ [o12]|month\b)"
)
_DAY_HINT = re.compile(r" the \d")
_DAY_ONLY = compile_verbose(rf"\b (?:on|since) [ ]the[ ] ( {_D}(?:st|nd|rd|th) ) (?= [.,;)] | $ )")
_NEXT_LIST_ITEM = compile_verbose(rf"""
    (?: , | ,?[ ](?:and|&|to) ) [ ] (?![1-5]/[2-5]\b) ( {_M}/\d\d? )
    (?= [,;)\r\n] | \.(?!\d) | [ ]\( | [ ]and\b | $ )
""")
# The weekday and the time of day are masked with their date.
_WEEKDAY_BEFORE = compile_verbose(rf"""
    \b (?: (?: {_WEEKDAY} | mon | tues? | wed | thur?s? | fri | sat | sun ) ,?[ ] 
       | (?:early|mid|late)[ -] ) $
""")
_TIME = compile_verbose(r"""
    [ ] (?:[01]\d|2[0-3])[0-5]\d (?= [ ]?h(?:rs)?\b | \r?\n | $ )
  | (?: [T@] | ,?[ ] (?:(?:at|@)[ ])? ) \d\d?:\d\d (?: :\d\d (?:\.\d{1,6})? )?
    (?: Z | [+-]\d\d:?\d\d | [ ]?[ap]m\b )?
    (?!\d)
""")


def find_dates(text: str) -> Iterator[Span]:
    for span in _find_date_spans(text):
        weekday = _WEEKDAY_BEFORE.search(text, max(0, span.start - 12), span.start)
        time = _TIME.match(text, span.end)
        yield from drop_measurements(_find_following_dates(text, span), text)
        start = weekday.start() if weekday else span.start
        yield Span(start, time.end() if time else span.end, "DATE")


def _find_following_dates(text: str, span: Span) -> Iterator[Span]:
    """Yield the short dates that continue a list after `span`, as in "from 6/22 and 11/21"."""
    while match := _NEXT_LIST_ITEM.match(text, span.end):
        span = Span(*match.span(1), "DATE")
        yield span


def _find_date_spans(text: str) -> Iterator[Span]:
    if TWO_DIGITS.search(text):
        yield from find_spans(_NUMERIC_DATE, text, "DATE")
        yield from drop_measurements(find_spans(_AMBIGUOUS_DATE, text, "DATE"), text)
        cued_spans = find_spans_near(_CUED_HINT, _CUED_DATE, text, "DATE", lookback=28)
        yield from drop_measurements(cued_spans, text)
    yield from find_spans_near(_TEXTUAL_HINT, _TEXTUAL_DATE, text, "DATE", lookback=28)
    yield from find_spans_near(_DAY_HINT, _DAY_ONLY, text, "DATE")
