"""In a long log, a name is now and then typed in another way. It must not pass for another state or action."""

import warnings
from collections import Counter, defaultdict
from unicodedata import normalize

import numpy as np

from fgdqn.problems.files.numbers import quoted
from fgdqn.problems.logs.table import Labels

RARE = 0.2  # of the usual spelling's rows
FEWEST_LETTERS = 3  # shorter names, such as a and A, are codes, in which the case may count


def respelled(columns: list[Labels]) -> list[Labels]:
    """A rare spelling that differs only in case, spaces, width or a full stop becomes the usual one."""
    rows: Counter[str] = Counter()
    for codes, texts in columns:
        rows.update(dict(zip(texts, np.bincount(codes, minlength=len(texts)).tolist(), strict=True)))
    alike = defaultdict(list)
    for text, _ in rows.most_common():
        if sum(map(str.isalpha, text)) >= FEWEST_LETTERS:
            alike[" ".join(normalize("NFKC", text).casefold().rstrip(".").split())].append(text)
    others = {other: usual for usual, *rest in alike.values() for other in rest}
    mended = {other: usual for other, usual in others.items() if rows[other] <= max(RARE * rows[usual], 1)}
    for found, what in ((mended, "is read as"), (others.keys() - mended, "is kept apart from")):
        if found:
            other, more = min(found), f" So are {len(found) - 1:,} more such spellings." * (len(found) > 1)
            warnings.warn(f"In the log, {quoted(other)} {what} {quoted(others[other])}.{more}", stacklevel=2)
    return [Labels(codes, [mended.get(text, text) for text in texts]) for codes, texts in columns]
