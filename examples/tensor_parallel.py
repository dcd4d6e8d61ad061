"""Trains a GeGLU MLP whose hidden layer is split over the ranks, and checks it against one process.

    torchrun --nproc-per-node 2 examples/tensor_parallel.py

It uses HCCL on NPUs and gloo elsewhere.
"""

import copy
import os

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

import ascend_kernels

WIDTH, HIDDEN, TOKENS, STEPS = 64, 256, 128, 30


class MLP(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gate, self.up = nn.Linear(WIDTH, HIDDEN), nn.Linear(WIDTH, HIDDEN)
        self.down = nn.Linear(HIDDEN, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        # Once the model is split these are DTensors, and each rank works on its own columns.
        out: Tensor = self.down(ascend_kernels.gelu_mul(self.gate(x), self.up(x)))
        return out


def train(model: nn.Module, x: Tensor) -> list[float]:
    optimizer = torch.optim.SGD(model.parameters(), lr=2.0)
    losses = []
    for _ in range(STEPS):
        loss = (model(x) - x.sin()).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def main() -> None:
    # Where torch_npu is installed, importing torch adds torch.npu.
    npu = getattr(torch, "npu", None)
    device, backend = "cpu", "gloo"
    if npu is not None and npu.is_available():
        device, backend = "npu", "hccl"
        npu.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group(backend)
    mesh = init_device_mesh(device, (dist.get_world_size(),))

    torch.manual_seed(0)
    whole, x = MLP().to(device), torch.randn(TOKENS, WIDTH).to(device)
    columns = ColwiseParallel(use_local_output=False)
    plan = {"gate": columns, "up": columns, "down": RowwiseParallel()}
    losses = train(parallelize_module(copy.deepcopy(whole), mesh, plan), x)

    torch.testing.assert_close(losses, train(whole, x), rtol=1e-3, atol=0)
    if dist.get_rank() == 0:
        print(
            f"Loss {losses[0]:.4f} -> {losses[-1]:.4f} in {STEPS} steps, on {device} ({backend})."
        )
        print(f"{dist.get_world_size()} ranks match one process at every step.")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
