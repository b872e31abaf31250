"""`spare:0`, a torch device in host memory. It gives the CPU's numbers, under CUDA's rules for mixing devices.

It has no streams, graphs, bf16 or compiler. torch cannot remove a backend, so only a process of its own may add it.
"""

import math
import re
from contextlib import contextmanager
from functools import cache, partial
from unittest.mock import patch

import torch
from safetensors.torch import load_file
from torch.utils import backend_registration

TYPE, DEVICE = "spare", "spare:0"
HOST = torch.device("cpu")
ON_HOST = torch.DispatchKeySet(torch.DispatchKey.CPU)
POINT_AT = torch.ops.aten.set_.source_Storage_storage_offset
EMPTY = torch.empty

COPIES = re.compile(r"(_foreach_)?copy_|_to_copy")
TAKES_INDICES = re.compile(r"_?index(_put_?(impl_)?)?")
TAKES_SCALARS = re.compile(r"(_foreach|(masked_)?fill|where).*")


def host_twin(tensor):
    """A CPU tensor over the same bytes."""
    if tensor.is_cpu:
        return tensor
    memory = tensor.untyped_storage().owner
    return EMPTY(0, dtype=tensor.dtype).set_(memory, tensor.storage_offset(), tensor.shape, tensor.stride())


def adopt(tensor, twin):
    """Make `tensor`, which is on the device, cover the bytes of `twin`."""
    owner = twin.untyped_storage()
    memory = torch._C._construct_storage_from_data_pointer(owner.data_ptr(), torch.device(DEVICE), owner.nbytes())
    memory.owner = owner
    POINT_AT.redispatch(ON_HOST, tensor, memory, twin.storage_offset(), twin.shape, twin.stride())
    return tensor


@cache
def rules_of(operator):
    """By argument: how many dimensions a tensor on the host may have, and whether a number must become a tensor."""
    name, rules = operator.overloadpacket.__name__, {}
    takes_scalars = torch.Tag.pointwise in operator.tags or TAKES_SCALARS.fullmatch(name)
    for argument in operator._schema.arguments:
        indexes = argument.name if TAKES_INDICES.fullmatch(name) else None
        if COPIES.fullmatch(name) or indexes == "indices":
            most = math.inf
        else:
            is_written = argument.alias_info and argument.alias_info.is_write
            most = 0 if (takes_scalars or indexes == "values") and not is_written else -1
        # On its way to Python, a scalar that torch had made a tensor became a number again.
        is_unwrapped = str(argument.type) == "Tensor" and not torch._C._should_allow_numbers_as_tensors(name)
        rules[argument.name] = most, is_unwrapped
    return rules


def run_on_host(operator, *values, **keywords):
    rules, lent = rules_of(operator), {}

    def lend(name, value):
        most, is_unwrapped = rules[name]
        is_tensor = isinstance(value, torch.Tensor)
        if isinstance(value, torch.Generator) or (is_tensor and value.is_cpu and value.ndim > most):
            raise RuntimeError(f"{operator} runs on {DEVICE}, and its `{name}` is on the CPU")
        if is_tensor:
            lent[twin := host_twin(value)] = value
            return twin
        if isinstance(value, list | tuple):
            return [lend(name, item) for item in value]
        return (
            HOST
            if isinstance(value, torch.device)
            else torch.tensor(value)
            if is_unwrapped and value is not None
            else value
        )

    def take_back(result):
        if isinstance(result, list | tuple):
            return type(result)([take_back(item) for item in result])
        if not isinstance(result, torch.Tensor) or result in lent or keywords.get("device") == HOST:
            return lent.get(result, result)
        return adopt(torch._C._acc.create_empty_tensor((0,), result.dtype), result)

    result = operator(*map(lend, rules, values), **{name: lend(name, value) for name, value in keywords.items()})
    for twin, tensor in lent.items():
        # The operator may have resized it.
        if twin.data_ptr() != tensor.data_ptr() or twin.shape != tensor.shape:
            adopt(tensor, twin)
    return take_back(result)


class Backend(backend_registration._DummyBackendModule):
    get_rng_state = staticmethod(lambda device=None: torch.get_rng_state())
    set_rng_state = staticmethod(lambda state, device=None: torch.set_rng_state(state))
    get_amp_supported_dtype = staticmethod(lambda: [torch.bfloat16])


def register():
    """The registrations last while what this returns is alive."""
    backend_registration._setup_privateuseone_for_python_backend(TYPE, Backend())
    torch.autograd.set_multithreading_enabled(False)
    # Tied weights must stay one parameter when they move, as they do on CUDA.
    torch.__future__.set_swap_module_params_on_conversion(True)
    everything, single, aten = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL"), torch.ops.aten
    everything.fallback(run_on_host, "PrivateUse1")
    # These only describe memory, so the CPU's kernels serve as they are.
    for packet in (aten.view, aten.as_strided, aten.unfold, aten._reshape_alias):
        single.impl(packet.default, partial(packet.default.redispatch, ON_HOST), "PrivateUse1")
    single.impl(POINT_AT, partial(POINT_AT.redispatch, ON_HOST), "PrivateUse1")
    # These never reach a fallback, since torch has its own way for a backend that lacks them.
    whole = [aten.clone, aten.copy_, aten._to_copy, aten._local_scalar_dense, aten.convolution]
    whole += [aten.convolution_backward, aten.native_layer_norm, aten.native_group_norm]
    for operator in (aten.index.Tensor, *(packet.default for packet in whole)):
        single.impl(operator, partial(run_on_host, operator), "PrivateUse1")
    return everything, single


@contextmanager
def jobs_on_it():
    """Jobs in this process take a GPU's branches, with recording in emulation."""

    @contextmanager
    def lease(job, threads):
        job.device = DEVICE
        yield TYPE

    def load(path, device):
        return {name: tensor.to(device) for name, tensor in load_file(path).items()}

    libraries = register()
    with (
        patch("cl_core.jobs.execute.on_device", lease),
        patch("cl_core.jobs.work.peak_bytes", return_value=0),
        patch("cl_core.jobs.work.reset_peak"),
        patch("cl_core.store.tensors.load_file", load),
        patch("torch.empty", lambda *size, pin_memory=False, **options: EMPTY(*size, **options)),
    ):
        yield libraries
