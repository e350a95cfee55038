"""Elementary functions for kernels, in forms that LLVM can vectorize.

numba's exp and log call the C library one value at a time. These use only arithmetic and bit operations:

    exp x = 2ⁿ exp r              with x = n ln 2 + r,           so |r| ≤ 0.347
    log x = n ln 2 + 2 artanh s   with x = 2ⁿ (1 + s)/(1 − s),   and |s| ≤ 0.172

Each Taylor series is truncated where the next term, r¹³/13! or s²¹/21, is below 2e-16 of the sum, a double's
rounding error. 2ⁿ is read from or written to the exponent bits, which is exact. The terms are grouped into
independent polynomials, which the processor evaluates in parallel.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from eclmap.inference.jit import jit_inline

_LN2 = 0.6931471805599453
_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023  # a double stores its exponent plus this, above the mantissa bits
_MIN_EXP_ARGUMENT = -700.0  # slightly below this, the result is subnormal
# 2⁵² minus the mantissa bits of √2. Added to a double's bits, it increments the exponent if mantissa > √2.
_SQRT2_CARRY = 0x95F619980C433


@jit_inline(assume_finite=True)
def exp(x: float) -> float:
    """Return exp(`x`) for `x` < 700, as accurately as the rounding of `x` allows. Clip `x` below at −700."""
    x = x if x > _MIN_EXP_ARGUMENT else _MIN_EXP_ARGUMENT
    exponent = np.rint(x / _LN2)
    r = x - exponent * _LN2
    r2 = r * r
    r4 = r2 * r2
    low = 1 + r + r2 * (1 / 2 + r * (1 / 6))
    middle = 1 / 24 + r * (1 / 120) + r2 * (1 / 720 + r * (1 / 5040))
    high = 1 / 40320 + r * (1 / 362880) + r2 * (1 / 3628800 + r * (1 / 39916800)) + r4 * (1 / 479001600)
    power_of_two = np.int64((np.int32(exponent) + _EXPONENT_BIAS) << _MANTISSA_BITS).view(np.float64)
    return (low + r4 * (middle + r4 * high)) * power_of_two


@jit_inline(assume_finite=True)
def log(x: float) -> float:
    """Return log(`x`) to rounding error, for finite `x` above 2.3e-308, the smallest normal double."""
    bits = np.float64(x).view(np.int64)
    exponent = np.int32((bits + _SQRT2_CARRY) >> _MANTISSA_BITS) - _EXPONENT_BIAS
    mantissa = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)
    y = s * s
    y4 = y * y * y * y
    low = 1 + y * (1 / 3 + y * (1 / 5 + y * (1 / 7)))
    high = 1 / 9 + y * (1 / 11 + y * (1 / 13 + y * (1 / 15))) + y4 * (1 / 17 + y * (1 / 19))
    return 2 * s * (low + y4 * high) + np.int32(exponent) * _LN2


@intrinsic
def maximum(typing_context: Any, first: Any, second: Any) -> Any:
    """Return the larger of two finite floats of one type. A reduction with `max` does not vectorize."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        float_type = arguments[0].type
        function_type = ir.FunctionType(float_type, [float_type, float_type])
        maxnum = builder.module.declare_intrinsic("llvm.maxnum", [float_type], function_type)
        return builder.call(maxnum, arguments, fastmath=("nnan", "nsz"))

    return first(first, first), generate_code


@intrinsic
def count_trailing_zeros(typing_context: Any, word: Any) -> Any:
    """Return the index of the lowest set bit of the integer `word`. numba supplies `typing_context`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.Constant(ir.IntType(1), 0))

    return word(word), generate_code
