"""DTensor's sharding rules."""

from types import SimpleNamespace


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
