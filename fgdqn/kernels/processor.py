"""How much a written-out product may ask of the processor that XLA compiles for."""

import os
import re
from typing import NamedTuple

import numpy as np


class Limits(NamedTuple):
    factors: int  # that stay in registers while a kernel goes along a row
    products: int  # in all sums along rows. With more, the matrix library is quicker
    chain: int  # additions that wait for each other in such a sum


AVX2 = Limits(factors=12, products=2**17, chain=4)  # it has 16 registers of 8 numbers
OTHERS = Limits(factors=32, products=2**18, chain=2)  # AVX-512 and Arm have 32 registers


def _stops_at_avx2() -> bool:
    extensions = np.show_config("dicts").get("SIMD Extensions", {})
    found = " ".join([*extensions.get("baseline", ()), *extensions.get("found", ())])
    is_held_back = "xla_cpu_max_isa=AVX2" in os.environ.get("XLA_FLAGS", "")
    return bool(re.search("AVX2|X86_V3", found)) and (is_held_back or not re.search("AVX512|X86_V4", found))


LIMITS = AVX2 if _stops_at_avx2() else OTHERS
