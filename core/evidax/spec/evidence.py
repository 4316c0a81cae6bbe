"""Bayes factors in words and digits for people."""

import math

# Jeffreys's grades, with the wording that is usual in psychology.
GRADES = ((100, "extreme"), (30, "very strong"), (10, "strong"), (3, "moderate"), (1, "anecdotal"))


def category(log_bayes_factor: float, sides: tuple[str, str] = ("H1", "H0")) -> str:
    """For example "moderate for H0". `sides` names the numerator and the denominator."""
    if math.isnan(log_bayes_factor):
        return ""
    for threshold, grade in GRADES:
        if abs(log_bayes_factor) > math.log(threshold):
            return f"{grade} for {sides[bool(log_bayes_factor < 0)]}"
    return "none"


def format_from_log(log_value: float, digits: int = 4) -> str:
    """e^log_value, also where that is beyond the range of a float."""
    if not math.isfinite(log_value) or abs(log_value) < 700:
        return f"{math.exp(log_value):.{digits}g}"
    exponent, fraction = divmod(log_value / math.log(10), 1)
    mantissa, _, carry = f"{10**fraction:.{digits - 1}e}".partition("e")
    return f"{mantissa}e{int(exponent) + int(carry):+d}"
