"""A small matrix product held in vector registers, which Numba cannot derive from plain loops.

Both products here add to a tile of ROWS x COLUMNS floats. They read their operands through lists
of rows, so nothing is gathered first. Where fewer than ROWS rows remain the last one is repeated,
which stores the same sums twice.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

ROWS = 6
# Twelve accumulators hide the latency of two multiply-add units, and leave registers to spare.
COLUMNS = 32 if binding.get_host_cpu_features().get("avx512f") else 16

_VECTOR = ir.VectorType(ir.FloatType(), COLUMNS)
_INDEX = ir.IntType(64)


class _Emitter:
    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.builder = builder
        self.arguments = [
            context.make_array(kind)(context, builder, value)
            if isinstance(kind, types.Array)
            else context.cast(builder, value, kind, types.int64)
            for kind, value in zip(signature.args, values, strict=True)
        ]

    def extent(self, array: Any, axis: int) -> Any:
        return self.builder.extract_value(array.shape, axis)

    def address(self, matrix: Any, row: Any, column: Any) -> Any:
        start = self.builder.gep(matrix.data, [column])
        return self.builder.gep(start, [self.builder.mul(row, self.extent(matrix, 1))])

    def entry(self, rows: Any, place: Any) -> Any:
        return self.builder.sext(self.builder.load(self.builder.gep(rows.data, [place])), _INDEX)

    def run_of(self, first: Any, end: Any) -> list[Any]:
        """ROWS numbers from `first`, held below `end`."""
        build, last = self.builder, self.builder.sub(end, _INDEX(1))
        numbers = (build.add(first, _INDEX(step)) for step in range(ROWS))
        return [build.select(build.icmp_signed("<", n, last), n, last) for n in numbers]

    def accumulate(
        self, sums: list[Any], steps: Any, operands: Callable[[Any], tuple[list[Any], Any]]
    ) -> None:
        """At each step, adds to each of `sums` its own scalar times the step's vector."""
        build, pointer = self.builder, _VECTOR.as_pointer()
        multiply_add = cgutils.get_or_insert_function(
            build.module, ir.FunctionType(_VECTOR, [_VECTOR] * 3), f"llvm.fmuladd.v{COLUMNS}f32"
        )
        everywhere = ir.Constant(ir.VectorType(ir.IntType(32), COLUMNS), None)
        sums = [build.bitcast(address, pointer) for address in sums]
        held = [cgutils.alloca_once_value(build, build.load(s, align=4)) for s in sums]
        with cgutils.for_range(build, steps) as loop:
            scalars, vector = operands(loop.index)
            vector = build.load(build.bitcast(vector, pointer), align=4)
            for register, scalar in zip(held, scalars, strict=True):
                lane = build.insert_element(_VECTOR(ir.Undefined), build.load(scalar), _INDEX(0))
                spread = build.shuffle_vector(lane, lane, everywhere)
                total = build.call(multiply_add, [spread, vector, build.load(register)])
                build.store(total, register)
        for register, address in zip(held, sums, strict=True):
            build.store(build.load(register), address, align=4)


def _add_products(
    _: Any, out: Any, column: Any, feat: Any, panels: Any, top: Any, links: Any, at: Any, end: Any
) -> Any:
    """out[links[p, 1], column:] += feat[links[p, 0]] @ panels[top:], for ROWS links from `at`."""

    def generate(*site: Any) -> None:
        emit = _Emitter(*site)
        out, column, feat, panels, top, links, at, end = emit.arguments
        build, zero = emit.builder, _INDEX(0)
        places = [build.add(place, place) for place in emit.run_of(at, end)]
        rows = [emit.address(feat, emit.entry(links, place), zero) for place in places]
        targets = [emit.entry(links, build.add(place, _INDEX(1))) for place in places]
        panel = emit.address(panels, top, zero)
        emit.accumulate(
            [emit.address(out, target, column) for target in targets],
            emit.extent(feat, 1),
            lambda channel: (
                [build.gep(row, [channel]) for row in rows],
                build.gep(panel, [build.mul(channel, _INDEX(COLUMNS))]),
            ),
        )

    return types.void(out, column, feat, panels, top, links, at, end), generate


def _add_outer_products(
    _: Any,
    out: Any,
    top: Any,
    row: Any,
    column: Any,
    feat: Any,
    grad: Any,
    links: Any,
    at: Any,
    end: Any,
) -> Any:
    """out[top + row:, column:] += feat[i, row:].T @ grad[o, column:], for links[at:end] (i, o)."""

    def generate(*site: Any) -> None:
        emit = _Emitter(*site)
        out, top, row, column, feat, grad, links, at, end = emit.arguments
        build, channels = emit.builder, emit.run_of(row, emit.extent(feat, 1))

        def operands(step: Any) -> tuple[list[Any], Any]:
            place = build.shl(build.add(at, step), _INDEX(1))
            source = emit.address(feat, emit.entry(links, place), _INDEX(0))
            target = emit.entry(links, build.add(place, _INDEX(1)))
            scalars = [build.gep(source, [channel]) for channel in channels]
            return scalars, emit.address(grad, target, column)

        sums = [emit.address(out, build.add(top, channel), column) for channel in channels]
        emit.accumulate(sums, build.sub(end, at), operands)

    return types.void(out, top, row, column, feat, grad, links, at, end), generate


add_products = intrinsic(_add_products)
add_outer_products = intrinsic(_add_outer_products)
