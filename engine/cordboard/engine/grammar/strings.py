"""What strings of digits and of letters share: lengths, and reading back in groups."""

from collections.abc import Callable, Collection, Mapping, Sequence

from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.expression import NULL, Expression, Repeat, either, series

MAX_LENGTH = 40

Pieces = Mapping[int, Expression]  # The ways to say that many symbols in one go.


def length_range(length: int | None, minimum: int, maximum: int | None) -> tuple[int, int | None]:
    if length is not None:
        if (minimum, maximum) != (1, None):
            raise CordboardError("give a length, or a minimum and a maximum, but not both")
        minimum = maximum = length
    if not 1 <= minimum <= (MAX_LENGTH if maximum is None else maximum) <= MAX_LENGTH:
        raise CordboardError(
            f"a length must be from 1 to {MAX_LENGTH}, with the minimum not above the maximum"
        )
    return minimum, maximum


def counted(pieces_at: Callable[[int], Pieces], lengths: Collection[int]) -> Expression:
    """Chain pieces until the count of symbols is one of `lengths`."""
    rests = {max(lengths): series()}
    for count in reversed(range(max(lengths))):
        pieces = pieces_at(count)
        options = [series(pieces[size], rests[count + size]) for size in pieces if count + size in rests]
        rests[count] = either(*options, *([NULL] if count in lengths else []))
    return rests[0]


def symbol_string(first: Pieces, later: Pieces, minimum: int, maximum: int | None) -> Expression:
    def pieces_at(count: int) -> Pieces:
        return later if count else first

    if maximum is not None:
        return counted(pieces_at, range(minimum, maximum + 1))
    any_piece = either(*later.values())
    if minimum > 1:
        return series(counted(pieces_at, range(minimum, minimum + max(later))), Repeat(any_piece))
    return Repeat(any_piece, 1) if first is later else series(either(*first.values()), Repeat(any_piece))


def in_groups(names: Sequence[str], sizes: Sequence[int] = ()) -> str:
    """Join the names of symbols, with a comma for a pause after each group."""
    count = len(names)
    if not sizes:
        fours = count // 4 if count % 4 == 0 and count > 4 else count % 3
        sizes = [count] if count <= 5 else [3] * ((count - 4 * fours) // 3) + [4] * fours
    starts = [sum(sizes[:place]) for place in range(len(sizes))]
    return ", ".join(" ".join(names[start : start + size]) for start, size in zip(starts, sizes, strict=True))
