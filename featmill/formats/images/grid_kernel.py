"""Scanning a rectangle of plain numbers. A call to a general reader costs more than a small file.

`out` gets the number of rows, the number of columns, and then the values. It gets no rows unless
the text is certain: ASCII, one kind of separator, no empty cell, rows of one length, and numbers
short enough for one multiplication or division to round them correctly.
"""

from typing import Any

import numpy as np

from featmill.kernels.compiler import compiled, inlined

SPACE, TAB, COMMA, SEMICOLON, CR, LF, PLUS, MINUS, POINT, ZERO, LOWER_E = b" \t,;\r\n+-.0e"
POWERS = np.array([float(10**n) for n in range(23)])  # those that float64 holds exactly


@inlined
def _byte(text: np.ndarray, at: int) -> Any:
    return np.int64(text[np.uint64(at)]) if at < len(text) else LF


@inlined
def _separates(byte: int) -> bool:
    return (byte == COMMA) | (byte == SEMICOLON) | (byte == TAB)


@inlined
def _ends_line(byte: int) -> bool:
    return (byte == LF) | (byte == CR)


@inlined
def _is_digit(byte: int) -> np.bool:
    return np.uint64(byte - ZERO) < np.uint64(10)


@inlined
def _eight_zeros(text: np.ndarray, at: int) -> bool:
    if at + 8 > len(text):
        return False
    others = 0
    for n in range(8):
        others |= text[np.uint64(at + n)] ^ ZERO
    return others == 0


@inlined
def _integer(text: np.ndarray, start: int) -> tuple[int, int]:
    """The digits that start here, up to 15 of them, and where they end."""
    number, at = 0, start
    while _is_digit(_byte(text, at)) and at - start < 15:
        number, at = number * 10 + _byte(text, at) - ZERO, at + 1
    return number, at


@inlined
def _number(text: np.ndarray, start: int) -> tuple[float, int]:
    """The number that starts here and where it ends, which is -1 if there is none."""
    negative = _byte(text, start) == MINUS
    digits, at = _integer(text, start + negative)
    if at == start + negative:
        return 0.0, -1
    exponent = zeros = 0
    if _byte(text, at) == POINT:
        at += 1
        while _is_digit(_byte(text, at)):
            if _eight_zeros(text, at):  # numpy.savetxt writes 18 decimals
                at, zeros = at + 8, zeros + 8
                continue
            digit = _byte(text, at) - ZERO
            at, zeros = at + 1, zeros + 1
            if digit:  # zeros count only once another digit follows them
                if zeros > 15 or digits * POWERS[zeros] >= 1e15:
                    return 0.0, -1
                digits, exponent, zeros = digits * int(POWERS[zeros]) + digit, exponent - zeros, 0
    if _byte(text, at) | 32 == LOWER_E:
        sign = _byte(text, at + 1)
        first = at + 1 + ((sign == MINUS) | (sign == PLUS))
        power, at = _integer(text, first)
        exponent += -power if sign == MINUS else power
        if at == first:
            return 0.0, -1
    if abs(exponent) > 22:
        return 0.0, -1
    size = digits * POWERS[exponent] if exponent >= 0 else digits / POWERS[-exponent]
    return -size if negative else size, at


@inlined
def _past_spaces(text: np.ndarray, at: int) -> int:
    while _byte(text, at) == SPACE:
        at += 1
    return at


@compiled
def scan(text: np.ndarray, out: np.ndarray) -> None:
    out[0] = out[1] = 0
    at = count = rows = width = separator = 0
    while at < len(text):
        at = _past_spaces(text, at)
        if _ends_line(_byte(text, at)):
            at += 1
            continue
        while not _ends_line(_byte(text, at)):
            value, end = _number(text, at)
            if end < 0:
                return
            out[2 + count] = value
            count += 1
            at, found = _past_spaces(text, end), SPACE
            if _separates(_byte(text, at)):
                at, found = _past_spaces(text, at + 1), _byte(text, at)
            separator = separator or found
            if not _ends_line(_byte(text, at)) and (at == end or found != separator):
                return
        rows, width = rows + 1, width or count
        if count != rows * width:
            return
    out[0], out[1] = rows, width
