"""Number formats and text sanitizing that all reports share."""

import math

BLANK = "-"  # an undefined value


def format_fixed(value: float, decimals: int) -> str:
    """Fixed-point notation below 1e7, and scientific notation from there."""
    if not math.isfinite(value):
        return BLANK
    return f"{value:z.{decimals}f}" if abs(value) < 1e7 else f"{value:.2e}"


def format_significant(value: float) -> str:
    """At least four significant digits."""
    if not math.isfinite(value) or value == 0:
        return format_fixed(value, 0)
    decimals = 3 - math.floor(math.log10(abs(value)))
    return format_fixed(value, max(decimals, 0)) if decimals < 8 else f"{value:.2e}"


def format_p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else format_fixed(value, 3)


def format_count(count: int, noun: str) -> str:
    """Such as "1 run" or "1,200 runs"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def to_printable(text: str) -> str:
    """Replace line breaks and control characters, which could restyle a terminal, by spaces."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
