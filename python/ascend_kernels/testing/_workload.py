"""How a record states its benchmark cases and their targets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ._arguments import Arguments, Make

Size = tuple[int, int]  # Rows and columns, which a workload turns into its own shapes.
LAYER_ELEMENTS = 2**26
# A formula that costs little in the 16-bit types too is held to float32's ratio there.
LIGHT_FLOOR_RATIOS = (1.15, 1.15)


@dataclass(frozen=True)
class Sweep:
    """More sizes at which to model a workload, and their target."""

    sizes: Sequence[Size]
    # Sustained time over that of a plain copy of its bytes, at most.
    floor_ratio: float | None = None
    # Sustained time over that of its bytes at 1.5 TB/s, at most.
    bytes_ratio: float | None = None
    dtypes: Sequence[str] = ("bf16", "f32")
    listed: Sequence[Size] | None = None  # Those that the manual shows, if not all.
    section: Literal["layers", "short"] = "layers"  # Of the manual's page.
    backward: bool = False  # Whether to model the call's backward in place of the call.


@dataclass(frozen=True)
class Workload:
    """A call as a model makes it, for the benchmarks."""

    # Takes `make`, rows and columns. The main output should have about rows x columns elements.
    arguments: Callable[[Make, int, int], Arguments]
    label: str = ""  # What sets it apart from the operator's first.
    awkward: bool = False  # A rare layout, measured only to show that it is no cliff.

    # Speed-up over the faster of eager and Inductor, if not 1 in float32 and 1.5 in bfloat16.
    cpu_target: float | None = None
    # The same for forward and backward together, which are measured only if this is set.
    # A pair is for float32 and for bfloat16.
    cpu_training_target: float | tuple[float, float] | None = None
    cpu_size: Size = (512, 4096)

    # These two are modelled on a large tensor, and are for float32 and for the 16-bit types.
    # Sustained time over that of a plain copy of its bytes, at most. None sets no target.
    floor_ratios: tuple[float | None, float | None] = (1.15, 1.5)
    # Speed over the vendor's kernel, at least. None stands for parity.
    vendor_speedups: tuple[float | None, float | None] = (None, None)
    sweeps: Sequence[Sweep] = ()


class Model(NamedTuple):
    """The sizes of a language model."""

    hidden: int
    gated: int
    heads: int
    key_heads: int
    vocabulary: int

    @property
    def head_size(self) -> int:
        return self.hidden // self.heads


def layers(
    *widths: int, floor_ratio: float | None = None, bytes_ratio: float | None = None
) -> Sweep:
    """Rows of each width, as many as make LAYER_ELEMENTS. The manual shows the usual widths."""
    sizes = [(LAYER_ELEMENTS // width, width) for width in widths]
    listed = [size for size in sizes if size[1] in (128, 1024, 4096, 14336, 16384)]
    return Sweep(sizes, floor_ratio, bytes_ratio, listed=listed or None)
