"""A second device on a machine that has none. It computes on the CPU, and refuses what CUDA or MPS would."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE, CPU = torch.device("meta"), torch.device("cpu")
_aten = torch.ops.aten
_COPIES = (_aten._to_copy, _aten.copy_)
_TAKE_CPU_INDICES = (_aten.index, _aten.index_put, _aten.index_put_, _aten._index_put_impl_)


class Elsewhere(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset(), "dtype": values.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, values.shape, **layout, device=DEVICE)
        tensor.values_ = values
        return tensor

    def tolist(self):
        return self.values_.tolist()

    def __reduce_ex__(self, protocol):
        return self.values_.__reduce_ex__(protocol)

    def __deepcopy__(self, memo):
        return self.detach().clone()

    @classmethod
    def __torch_dispatch__(cls, operator, types, arguments=(), named=None):
        return StandIn(float64=True).__torch_dispatch__(operator, types, arguments, named)


class StandIn(TorchDispatchMode):
    def __init__(self, float64):
        super().__init__()
        self.float64, self.operations = float64, 0

    def __torch_dispatch__(self, operator, types, arguments=(), named=None):
        named = named or {}
        tensors = [each for each in tree_leaves((arguments, named)) if isinstance(each, torch.Tensor)]
        there = any(isinstance(each, Elsewhere) for each in tensors)
        assert all(each.is_cpu or isinstance(each, Elsewhere) for each in tensors), "made where no data can follow"
        if not there and named.get("device") != DEVICE:
            return operator(*arguments, **named)
        checked = tensors
        if operator.overloadpacket in _TAKE_CPU_INDICES and isinstance(arguments[0], Elsewhere):
            checked = [each for each in (arguments[0], *arguments[2:]) if isinstance(each, torch.Tensor)]
        written = tensors[0] if operator._schema.is_mutable else None
        mixed = any(each.is_cpu and (each.ndim or each is written) for each in checked)
        if there and mixed and operator.overloadpacket not in _COPIES:
            raise RuntimeError(f"{operator} got tensors on two devices")
        inner, inner_named = tree_map_only(Elsewhere, lambda each: each.values_, (arguments, named))
        result = operator(*inner, **inner_named | ({"device": CPU} if "device" in named else {}))
        self.operations += 1
        if named.get("device") == CPU:
            return result
        if written is not None and written.is_cpu:
            return written
        outputs = [each for each in tree_leaves(result) if isinstance(each, torch.Tensor)]
        if not self.float64 and any(each.dtype == torch.float64 for each in outputs):
            raise TypeError(f"{operator} needs float64")
        wrapped = tree_map_only(torch.Tensor, Elsewhere, result)
        return return_and_correct_aliasing(operator, arguments, named, wrapped) if there and outputs else wrapped
