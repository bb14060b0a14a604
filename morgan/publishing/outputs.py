"""When a notebook's output counts as unchanged. `conftest.py` hands this comparison to nbval."""

import re

_NUMBER = re.compile(r"(-?\d+(?:\.\d+)?%?)")
_SHARE = 0.001  # Processors agree far more closely than this, but a figure may be printed to more places.


def agree(first: str, second: str) -> bool:
    """Whether two outputs differ only as another processor's rounding could make them.

    Words, counts and exponents must be equal. Decimals and percentages may differ by one in the last place, or by 0.1%.
    """
    ours, theirs = _NUMBER.split(first), _NUMBER.split(second)
    return ours[::2] == theirs[::2] and all(map(_numbers_agree, ours[1::2], theirs[1::2], strict=True))


def _numbers_agree(first: str, second: str) -> bool:
    if first.endswith("%") != second.endswith("%"):
        return False
    is_percentage, first, second = first.endswith("%"), first.rstrip("%"), second.rstrip("%")
    places = max(len(number.partition(".")[2]) for number in (first, second))
    if not places and not is_percentage:
        return int(first) == int(second)
    return abs(float(first) - float(second)) <= max(1.01 * 10.0**-places, _SHARE * abs(float(first)))
