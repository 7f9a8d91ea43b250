"""Numbers as tables show them."""

import math

MOST_DIGITS = 9  # on either side of the point. Beyond them a number has an exponent.


def numeral(value: float, decimals: int, sign: str = "") -> str:
    """With `sign` "+", a positive number has its sign too."""
    if math.isnan(value):
        return "undefined"  # such as the difference of two infinite scores
    if decimals > MOST_DIGITS or abs(value) >= 10**MOST_DIGITS:
        return f"{value:{sign}z.3e}"
    return f"{value:{sign}z.{decimals}f}"
