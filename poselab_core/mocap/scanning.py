"""Kernels that find lines and numbers in the bytes of a text file."""

import numpy as np

from poselab_core.jit import inlined, kernel
from poselab_core.mocap.source import MAX_MAGNITUDE

_LINE_FEED, _RETURN, _SPACE, _HASH, _PLUS, _MINUS, _POINT, _ZERO, _NINE = b"\n\r #+-.09"
_A, _E, _F, _I, _N = b"aefin"
_LOWER_CASE = 0x20
_POWERS_OF_TEN = 10.0 ** np.arange(-300, 301)

NOT_A_NUMBER = -1


@kernel
def is_digit(byte: int) -> bool:
    return _ZERO <= byte <= _NINE


@kernel
def ends_line(byte: int) -> bool:
    return (byte == _LINE_FEED) | (byte == _RETURN)


@inlined
def word_end(text: np.ndarray, at: int) -> int:
    while at < len(text) and text[at] > _SPACE:
        at += 1
    return at


@kernel
def next_line(text: np.ndarray, at: int) -> int:
    """Where the first word after this line starts, or the length of the text."""
    # Whole blocks are tested without a branch, which compiles to vector compares.
    while at + 64 <= len(text):
        block = text[at : at + 64]
        found = False
        for index in range(64):
            found |= ends_line(block[index])
        if found:
            break
        at += 64
    while at < len(text) and not ends_line(text[at]):
        at += 1
    while at < len(text) and text[at] <= _SPACE:
        at += 1
    return at


@kernel
def line_starts(text: np.ndarray, at: int, limit: int, digits_only: bool) -> np.ndarray:
    """Where up to `limit` lines after this one start: those not blank, or only those that start with a digit."""
    starts = np.empty(min(limit, len(text) // 2 + 1), np.int64)
    count = 0
    at = next_line(text, at)
    while at < len(text) and count < len(starts):
        if not digits_only or is_digit(text[at]):
            starts[count] = at
            count += 1
        at = next_line(text, at)
    return starts[:count].copy()


@inlined
def _spells_missing(text: np.ndarray, start: int, end: int) -> bool:
    """Whether a word is how some C library prints NaN or infinity: `nan`, `nan(ind)`, `inf`, `1.#QNAN`, `1.#IND`."""
    if end - start < 3:
        return False
    letters = (text[start] | _LOWER_CASE, text[start + 1] | _LOWER_CASE, text[start + 2] | _LOWER_CASE)
    return letters == (_N, _A, _N) or letters == (_I, _N, _F) or (letters[1], letters[2]) == (_POINT, _HASH)


@kernel
def scan_numbers(text: np.ndarray, at: int, values: np.ndarray) -> int:
    """Read the rest of a line into `values`, as far as they reach. Returns its count of numbers, or `NOT_A_NUMBER`."""
    size = len(text)
    count = 0
    while True:
        while at < size and text[at] <= _SPACE and not ends_line(text[at]):
            at += 1
        if at == size or text[at] <= _SPACE or text[at] == _HASH:
            return count
        negative = text[at] == _MINUS
        if negative or text[at] == _PLUS:
            at += 1
        start = at
        value, exponent, digits = 0.0, 0, 0
        while at < size and is_digit(text[at]):
            value = 10.0 * value + (text[at] - _ZERO)
            digits += 1
            at += 1
        if at < size and text[at] == _POINT:
            at += 1
            while at < size and is_digit(text[at]):
                value = 10.0 * value + (text[at] - _ZERO)
                digits += 1
                exponent -= 1
                at += 1
        if at + 1 < size and text[at] | _LOWER_CASE == _E:
            sign = -1 if text[at + 1] == _MINUS else 1
            cursor = at + 2 if text[at + 1] == _MINUS or text[at + 1] == _PLUS else at + 1
            power = 0
            while cursor < size and is_digit(text[cursor]):
                power = min(10 * power + (text[cursor] - _ZERO), 9999)
                cursor += 1
                at = cursor
            exponent += sign * power
        value *= _POWERS_OF_TEN[min(max(exponent, -300), 300) + 300]
        if digits == 0 or (at < size and text[at] > _SPACE):
            at = word_end(text, at)
            if not _spells_missing(text, start, at):
                return NOT_A_NUMBER
            value = np.nan
        if count < len(values):
            values[count] = np.nan if value > MAX_MAGNITUDE else -value if negative else value
        count += 1


@kernel
def scan_rows(text: np.ndarray, starts: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Fill a row of `table` from each line. Returns what `scan_numbers` said of each."""
    counts = np.empty(len(starts), np.int64)
    for row in range(len(starts)):
        counts[row] = scan_numbers(text, starts[row], table[row])
    return counts
