"""The ways in which people write a number or a range, and how each becomes the plain form.

A column is worked on as one text with a cell on each line, which is many times quicker than cell by cell.
"""

import re

from morgan.schema import units

_SPACES = " \u00a0\u2009\u202f"
_GROUPERS = f"'’{_SPACES}"
_MINUS = "−–"
_SIGN = f"[-+{_MINUS}]?"
_EXPONENT = rf"(?:[eE]{_SIGN}[0-9]+)?"
OTHER_MARK = {".": ",", ",": "."}


def _numeral(mark: str) -> str:
    whole = rf"(?:[1-9][0-9]{{0,2}}(?:[{OTHER_MARK[mark]}{_GROUPERS}][0-9]{{3}})+|[0-9]+)"
    return rf"{_SIGN}(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}"


def _number_or_range(numeral: str) -> str:
    return rf"(?:(?:[<>]=?|[≤≥]) ?{numeral}|{numeral}(?: ?\.\. ?{numeral})?)"


_WITH_MARK = {mark: _number_or_range(_numeral(mark)) for mark in ".,"}
_EITHER = _number_or_range(f"(?:{_numeral('.')}|{_numeral(',')})")
_SUFFIX = rf"(?![eE]{_SIGN}[0-9])(?:[^\W\d_]|[%‰°℃℉/×$€£¥㎀-㏟]).{{0,20}}"
_QUANTITY = re.compile(rf"(?:([$€£¥]) ?)?({_EITHER})(?:([{_SPACES}]?)({_SUFFIX}))?")
_PLAIN = b"-+0123456789.eE\n"
_BARE = f",<>=≤≥{_MINUS}{_GROUPERS}"
_GROUPED = {mark: rf"(?<![0-9.,])[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}(?![0-9eE]|[.,][0-9])" for mark in ".,"}

BLANKS = frozenset(["NA", "N/A", "n/a", "na", "NaN", "nan", "NAN", "NULL", "null", "#N/A", "<NA>"])
"""What programs write for an unknown value. "None" is not here: to a scientist it is as likely to be a treatment."""

NO_READING = re.compile(
    r"(?i)[-–—?.*/_]+|#.+[!?]|#?n[./]?[adqr]\.?|n\.m\.|nan|null|none|nil|missing|not \w+|fail(ed)?|error|lost|pending"
    r"|tbd|traces?|tr\.?|tntc|[-+]?inf(inity)?|(below |[<>] ?|b)?(u?l?lo[dq]|m?dl|ql|lq)"
)
"""What people write where a number should be."""


def split(cell: str) -> tuple[str, str] | None:
    """The number or range that a cell starts with, and the short text beside it. None if it is no such cell.

    Example:
        >>> split("<0,02 mg/L"), split("$1,200"), split("7"), split("2025-01-31")
        (('<0,02', 'mg/L'), ('1,200', '$'), ('7', ''), None)
    """
    match = _QUANTITY.fullmatch(cell)
    return (match[2], (match[1] or "") + (match[4] or "")) if match else None


def is_quantity(cell: str) -> bool:
    """Whether a cell is a number or a range, bare or in a known unit."""
    parts = split(cell)
    return parts is not None and (not parts[1] or units.is_unit(parts[1]))


def is_range(cell: str) -> bool:
    """Whether a cell is a range in any notation, which `ranges.parse` reads once it is plain."""
    parts = split(cell)
    return parts is not None and (parts[0][0] in "<>≤≥" or ".." in parts[0])


def joined(cells: list[str]) -> str:
    """A column as one text. No number holds a line break, so a cell that does is only kept to one line."""
    text = "\n".join(cells)
    return text if text.count("\n") < len(cells) else "\n".join(cell.replace("\n", "¶") for cell in cells)


def is_plain(text: str) -> bool:
    """Whether a column has only the characters of plain numbers."""
    return not _other_characters(text)


def has_words(text: str) -> bool:
    """Whether a column has characters that no number or range has, in any notation."""
    return bool(_other_characters(text).strip(_BARE))


def _other_characters(text: str) -> str:
    return text.encode(errors="replace").translate(None, _PLAIN).decode()


def without_blanks(text: str) -> tuple[str, set[str]]:
    """The column with each of `BLANKS` emptied, and those that it had."""
    if not any(letter in text for letter in "Nn"):
        return text, set()
    text, found = f"\n{text}\n", set()
    for blank in BLANKS:
        while f"\n{blank}\n" in text:  # Twice at most: neighbours share a line break.
            text = text.replace(f"\n{blank}\n", "\n\n")
            found.add(blank)
    return text[1:-1], found


def without_suffix(text: str) -> tuple[str, str] | None:
    """A column without the unit that ends every filled cell, and that unit. None if the cells do not all end alike."""
    first = text.lstrip("\n").partition("\n")[0]
    numeral, unit = split(first) or ("", "")
    ending = first.removeprefix(numeral) + "\n"
    if not unit or re.search(rf"[^\n]\n(?<!{re.escape(ending)})", text + "\n"):
        return None
    bare = (text + "\n").replace(ending, "\n").replace(" \n", "\n")[:-1]
    return None if has_words(bare) else (bare, unit)


def proves(text: str, mark: str) -> bool:
    """Whether some cell is a number only if `mark` is the decimal mark, as 0,25 and 1.234.567 are for a comma."""
    if mark not in text and OTHER_MARK[mark] not in text:
        return False
    return bool(re.search(rf"(?m)^(?!{_WITH_MARK[OTHER_MARK[mark]]}$){_WITH_MARK[mark]}$", text))


def two_faced(text: str, mark: str) -> re.Match[str] | None:
    """The first numeral such as 1.077, whose `mark` may stand before decimals or between thousands."""
    return re.search(_GROUPED[mark], text) if mark in text else None


def to_plain(text: str, mark: str) -> str:
    """The column with each number that has this decimal `mark` written plainly. Other cells are left as they are."""

    def rewrite(run: re.Match[str]) -> str:
        cells = run[0].replace("..", "…") if mark == "," else run[0]
        for character in OTHER_MARK[mark] + _GROUPERS:
            cells = cells.replace(character, "")
        for minus in _MINUS:
            cells = cells.replace(minus, "-")
        return cells.replace(",", ".").replace("…", "..")

    return re.sub(rf"(?m)^(?:{_WITH_MARK[mark]}\n+)++", rewrite, text + "\n")[:-1]
