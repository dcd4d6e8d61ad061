"""Run a kernel of your own on the simulator, then watch it catch an overrun in a variant."""

from pathlib import Path

import torch

from ascend_kernels.simulator import SimulatorError, compile_kernels


def main() -> None:
    kernels = compile_kernels(Path(__file__).with_name("silu.asc"), ["silu<false>", "silu<true>"])
    x = torch.randn(1_000_003)
    y = torch.empty_like(x)

    run = kernels["silu<false>"].launch(y, x, x.numel(), cores=48, outputs=[y])
    torch.testing.assert_close(y, torch.nn.functional.silu(x))
    print(f"The result matches PyTorch's.\n{run}\n")

    try:
        kernels["silu<true>"].launch(y, x, x.numel(), cores=48, outputs=[y])
    except SimulatorError as error:
        print(f"The variant that rounds its last store up is caught:\n{error}")


if __name__ == "__main__":
    main()
