"""Fetches a row's torch tensors from their device together: each transfer waits for the device."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

_MOST_ITEMS = 10_000  # a larger tensor goes alone, so as not to copy it in the device's memory


class Fetched(NamedTuple):
    tensor: Any  # kept, so that no other object gets its id
    value: Any


def is_on_device(array: Any) -> bool:
    return getattr(array, "is_cpu", True) is False and "torch" in sys.modules


def fetch_tensors(row: Mapping[Any, Any]) -> dict[int, Fetched]:
    """Fetch the plain tensors at any depth of `row`, by id. Others are left to be read alone."""
    torch = sys.modules["torch"]
    devices: dict[Any, dict[Any, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for tensor in _instances(row, (torch.Tensor, torch.nn.Parameter)):
        is_plain = tensor.layout is torch.strided and not tensor.is_nested
        if is_plain and is_on_device(tensor) and tensor.numel() <= _MOST_ITEMS:
            devices[tensor.device][tensor.dtype, tensor.shape].append(tensor)
    fetched: dict[int, Fetched] = {}
    for groups in devices.values():
        if sum(map(len, groups.values())) > 1:
            with suppress(RuntimeError, TypeError), torch.no_grad():  # not every device can
                fetched.update(_transfer(torch, list(groups.values())))
    return fetched


def _instances(row: Mapping[Any, Any], classes: tuple[type, ...]) -> Iterator[Any]:
    waiting: list[Any] = [row.values()]
    seen = {id(row)}
    while waiting:
        for value in waiting.pop():
            if type(value) in classes:
                yield value
            elif isinstance(value, dict | list | tuple) and id(value) not in seen:
                seen.add(id(value))
                waiting.append(value.values() if isinstance(value, dict) else value)


def _transfer(torch: Any, groups: list[list[Any]]) -> Iterator[tuple[int, Fetched]]:
    """Move groups of one dtype and shape each as bytes, so that no value is converted."""
    groups.sort(key=lambda group: -group[0].element_size())  # which keeps each dtype aligned
    blocks = [torch.stack(group).reshape(-1).view(torch.uint8) for group in groups]
    arrived = torch.cat(blocks).cpu()
    start = 0
    for group, block in zip(groups, blocks, strict=True):
        shape = () if group[0].numel() == 1 else group[0].shape  # torch code means a scalar
        values = arrived[start : start + len(block)].view(group[0].dtype)
        start += len(block)
        for tensor, value in zip(group, values.view(len(group), *shape).tolist(), strict=True):
            yield id(tensor), Fetched(tensor, value)
