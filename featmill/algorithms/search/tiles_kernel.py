"""Distances from a tile of points to a few rows: the inner loop of both k-NN and k-means.

A tile is an array (columns, width) that holds one point in each lane, so a column of it is one
vector, which LLVM spreads over several registers. Rows stay as they are, (rows, columns), and
each of their coordinates is repeated across the lanes.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from featmill.algorithms.search.tiles import tile_width
from featmill.kernels.compiler import inlined
from featmill.kernels.lanes import INT32, Lanes, address, fma, where_less


class Wide(Lanes):
    """Lanes of a chosen number, whatever the registers hold."""

    def __init__(self, element: Any, count: int) -> None:
        super().__init__(element)
        self.count = count
        self.vector = ir.VectorType(self.vector.element, count)
        self.name = f"Wide({element}, {count})"


@register_model(Wide)
class _WideModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Wide) -> None:
        super().__init__(manager, kind, kind.vector)


def _across_tile(element: Any) -> Wide:
    return Wide(element, tile_width(element.bitwidth // 8))


def _load(array: Any, lanes: Wide) -> Any:
    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        return builder.load(
            address(context, builder, array, given[0], given[1], lanes.count), align=1
        )

    return lanes(array, types.intp), generate


@intrinsic
def load_wide(typing: Any, array: Any, index: Any) -> Any:
    return _load(array, _across_tile(array.dtype))


@intrinsic
def load_eight(typing: Any, array: Any, index: Any) -> Any:
    return _load(array, Wide(array.dtype, 8))


@intrinsic
def store_wide(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, given: Any) -> None:
        place = address(context, builder, array, given[0], given[1], lanes.count)
        builder.store(given[2], place, align=1)

    return types.void(array, types.intp, lanes), generate


@intrinsic
def like(typing: Any, lanes: Any, number: Any) -> Any:
    """The number in every lane of a vector of the same type as `lanes`."""

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        one = builder.insert_element(lanes.vector(ir.Undefined), given[1], INT32(0))
        return builder.shuffle_vector(one, one, ir.VectorType(INT32, lanes.count)(None))

    return lanes(lanes, lanes.element), generate


@intrinsic
def lane(typing: Any, lanes: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        return builder.extract_element(*given)

    return lanes.element(lanes, types.intp), generate


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        return builder.cttz(given[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate


@intrinsic
def stack(typing: Any) -> Any:
    """Room for 64 float64 numbers, which lasts until the calling function returns."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        return cgutils.alloca_once(builder, ir.DoubleType(), size=64)

    return types.CPointer(types.float64)(), generate


@inlined
def smaller(a: Any, b: Any) -> Any:
    return where_less(a, b, a, b)


@inlined
def add_gap(total: Any, gap: Any, power: int) -> Any:
    return fma(gap, gap, total) if power == 2 else total + abs(gap)


@inlined
def sums_to_one(tile: Any, rows: Any, row: int, power: int) -> Any:
    """The sum of `|point - row| ** power` over the columns, for each point of the tile."""
    total = like(load_wide(tile, 0), 0)
    for column in range(len(tile)):
        points = load_wide(tile, column * tile.shape[1])
        total = add_gap(total, points - like(points, rows[row][column]), power)
    return total


@inlined
def sums_to_four(tile: Any, rows: Any, row: int, power: int) -> Any:
    """The same for `row` and the next three, which gives the processor enough to overlap."""
    a = b = c = d = like(load_wide(tile, 0), 0)
    first, second, third, fourth = rows[row], rows[row + 1], rows[row + 2], rows[row + 3]
    for column in range(len(tile)):
        points = load_wide(tile, column * tile.shape[1])
        a = add_gap(a, points - like(points, first[column]), power)
        b = add_gap(b, points - like(points, second[column]), power)
        c = add_gap(c, points - like(points, third[column]), power)
        d = add_gap(d, points - like(points, fourth[column]), power)
    return a, b, c, d
