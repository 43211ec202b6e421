"""What strings of digits and of letters share: lengths, and reading back in groups."""

from collections.abc import Callable, Mapping, Sequence

from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.expression import NULL, Expression, either, series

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


def counted(pieces_at: Callable[[int], Pieces], endings: Mapping[int, Expression]) -> Expression:
    """Chain pieces until the count of symbols is a key of `endings`, whose value then follows."""
    rests: dict[int, Expression] = {}
    for count in range(max(endings), -1, -1):
        options = [
            series(piece, rests[count + size])
            for size, piece in pieces_at(count).items()
            if count + size in rests
        ]
        if count in endings:
            options.append(endings[count])
        rests[count] = either(*options) if options != [NULL] else NULL
    return rests[0]


def in_groups(names: Sequence[str], sizes: Sequence[int] = ()) -> str:
    """Join the names of symbols, with a comma for a pause after each group."""
    count = len(names)
    if not sizes:
        fours = count // 4 if count % 4 == 0 and count > 4 else count % 3
        sizes = [count] if count <= 5 else [3] * ((count - 4 * fours) // 3) + [4] * fours
    starts = [sum(sizes[:place]) for place in range(len(sizes))]
    return ", ".join(" ".join(names[start : start + size]) for start, size in zip(starts, sizes, strict=True))
