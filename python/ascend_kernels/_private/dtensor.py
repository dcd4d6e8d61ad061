"""DTensor's sharding rules, and the collectives that know a process group by its name."""

from types import SimpleNamespace

import torch
from torch import Tensor

from .lookup import need

group_size = need("torch.distributed.distributed_c10d:_get_group_size_by_name", "a sharded head")


def all_gather(x: Tensor, group: str) -> Tensor:
    """Every rank's x, joined along the first axis."""
    collectives = torch.ops._c10d_functional
    pending = collectives.all_gather_into_tensor(x, group_size(group), group)
    return collectives.wait_tensor(pending)  # type: ignore[no-any-return]


def dtensor_internals() -> SimpleNamespace:
    """Imports DTensor. Raises ImportError or AttributeError if it has changed."""
    from torch.distributed.tensor import DTensor
    from torch.distributed.tensor._op_schema import OpStrategy, RuntimeSchemaInfo
    from torch.distributed.tensor._ops.utils import expand_to_full_mesh_op_strategy
    from torch.distributed.tensor.placement_types import _StridedShard

    return SimpleNamespace(
        OpStrategy=OpStrategy,
        RuntimeSchemaInfo=RuntimeSchemaInfo,
        StridedShard=_StridedShard,
        expand_to_mesh=expand_to_full_mesh_op_strategy,
        register_strategy=DTensor._op_dispatcher.sharding_propagator.register_op_strategy,
        handlers=DTensor._op_dispatcher._custom_op_handlers,
    )
