"""Machine instructions that Numba has no name for, in LLVM's portable terms."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

STRIDE = 64  # the bytes that one vector holds, and so the bits of a mask
SHORT_STRIDE = 16  # Most words fit into this, and so small a copy seldom spans two cache lines.

_BYTE, _WORD, _FLAG = ir.IntType(8), ir.IntType(64), ir.IntType(32)
_BYTES, _BITS = ir.VectorType(_BYTE, STRIDE), ir.VectorType(ir.IntType(1), STRIDE)


def _address(target: Any, builder: Any, array_type: Any, element: Any, pointee: Any) -> Any:
    """Points at a word or a vector that starts at `element`, which is an array and an index.

    Under NUMBA_BOUNDSCHECK=1, its first and its last byte must lie within the array.
    """
    array, index = target.make_array(array_type)(target, builder, element[0]), element[1]
    if target.enable_boundscheck:
        first = builder.mul(index, array.itemsize)
        last = builder.add(first, first.type(target.get_abi_sizeof(pointee) - 1))
        for byte in first, last:
            cgutils.do_boundscheck(target, builder, byte, builder.mul(array.nitems, array.itemsize))
    return builder.bitcast(builder.gep(array.data, [index]), pointee.as_pointer())


def _in_every_lane(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_BYTES(None), builder.trunc(number, _BYTE), _FLAG(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_FLAG, STRIDE)(None))


@intrinsic
def popcount(_context: Any, _word: Any) -> Any:
    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


@intrinsic
def trailing_zeros(_context: Any, _word: Any) -> Any:
    """Gives the position of the lowest bit that is set, or 64."""

    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.uint64), generate


@intrinsic
def folded_product(_context: Any, _one: Any, _other: Any) -> Any:
    """Multiplies to 128 bits, and XORs the two halves."""

    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(each, wide) for each in arguments))
        return builder.trunc(builder.xor(product, builder.lshr(product, wide(64))), _WORD)

    return types.uint64(types.uint64, types.uint64), generate


@intrinsic
def load_word(_context: Any, content: Any, _position: Any) -> Any:
    """Reads the eight bytes at any position of a byte array, as a little-endian word."""

    def generate(target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load(_address(target, builder, content, arguments, _WORD), align=1)

    return types.uint64(content, types.int64), generate


@intrinsic
def prefetch(_context: Any, array: Any, _index: Any) -> Any:
    """Starts fetching an element that will be needed soon. An index out of bounds is harmless."""

    def generate(target: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        declared = ir.FunctionType(ir.VoidType(), [_BYTE.as_pointer(), _FLAG, _FLAG, _FLAG])
        call = cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0")
        data = target.make_array(array)(target, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, arguments[1:]), _BYTE.as_pointer())
        builder.call(call, [address, _FLAG(0), _FLAG(3), _FLAG(1)])  # to read, to keep, data

    return types.void(array, types.int64), generate


@intrinsic
def bytes_within(_context: Any, content: Any, _position: Any, _start: Any, _stop: Any) -> Any:
    """Gives a bit for each of the next STRIDE bytes, which is set if `start <= byte < stop`."""

    def generate(target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        values = builder.load(_address(target, builder, content, arguments[:2], _BYTES), align=1)
        start, stop = (_in_every_lane(builder, number) for number in arguments[2:])
        within = builder.icmp_unsigned("<", builder.sub(values, start), builder.sub(stop, start))
        return builder.bitcast(within, _WORD)

    return types.uint64(content, types.int64, types.int64, types.int64), generate


@intrinsic
def copy_lowered(_context: Any, content: Any, _at: Any, out: Any, _to: Any, _capitals: Any) -> Any:
    """Copies STRIDE bytes, and lowers those that the mask names as ASCII capitals."""

    def generate(target: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        values = builder.load(_address(target, builder, content, arguments[:2], _BYTES), align=1)
        small = builder.or_(values, _BYTES([ord("a") - ord("A")] * STRIDE))
        lowered = builder.select(builder.bitcast(arguments[4], _BITS), small, values)
        builder.store(lowered, _address(target, builder, out, arguments[2:4], _BYTES), align=1)

    return types.void(content, types.int64, out, types.int64, types.uint64), generate


def _copier(size: int) -> Any:
    """Makes the instruction that copies this many bytes."""
    vector = ir.VectorType(_BYTE, size)

    @intrinsic
    def copy(_context: Any, content: Any, _at: Any, out: Any, _to: Any) -> Any:
        def generate(target: Any, builder: Any, _signature: Any, arguments: Any) -> None:
            source = _address(target, builder, content, arguments[:2], vector)
            address = _address(target, builder, out, arguments[2:], vector)
            builder.store(builder.load(source, align=1), address, align=1)

        return types.void(content, types.int64, out, types.int64), generate

    return copy


copy_stride, copy_short_stride = _copier(STRIDE), _copier(SHORT_STRIDE)
