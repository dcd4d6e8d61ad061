"""Which kernel architecture a chip needs. The build reads this file too, so it imports no torch."""

import re

# The values are those of __NPU_ARCH__.
ARCHITECTURES = {"910B": 2201, "950": 3510, "310P": 2002}


def chip_family(name: str) -> str | None:
    """The key of ARCHITECTURES for a family or SoC name, or None if we have no kernels for it."""
    # The SoC called plainly "Ascend910B" is a first-generation 910, which is another architecture.
    patterns = {
        "910B": r"910B|A3|(Ascend)?(910B\d|910_93).*",
        "950": r"(Ascend)?950.*",
        "310P": r"(Ascend)?310P.*",
    }
    for family, pattern in patterns.items():
        if re.fullmatch(pattern, name, re.IGNORECASE):
            return family
    return None
