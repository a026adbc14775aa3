"""Labels that tell a loss which of their entries count.

Weights and NaN are not enough. Many of MACE's losses read no weights, most of NequIP's have no
ignore_nan, and both divide by a tensor's size, filler included. So a label with gaps is a tensor
that carries a mark for each entry through the operations that losses are made of. Any other
operation gives a plain tensor.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch

from ..._base.arrays import Array

# An entry that is LEFT_OUT or MISSING has no error. A MISSING one still counts in a mean's divisor.
LEFT_OUT, MISSING, KNOWN = range(3)

_plainly = torch._C.DisableTorchFunctionSubclass


class _Special(torch.Tensor):
    """PyTorch does these two only for its own class."""

    def __deepcopy__(self, memo: Any) -> Any:
        return self.detach().clone()

    def __format__(self, spec: str) -> str:
        return format(self.as_subclass(torch.Tensor), spec)


class Label(_Special):
    """A label, or what a loss has made of it so far."""

    marks: Any  # they broadcast to its shape
    is_void: bool  # nothing counts in the whole label, of which this may be a part

    @classmethod
    def __torch_function__(cls, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        rule = _RULES.get(func.__name__.removeprefix("__").removesuffix("__"))
        with _plainly():
            if rule and any(isinstance(argument, Label) for argument in args):
                return rule(func, *args, **kwargs or {})
            return func(*args, **kwargs or {})


def marked(values: Any, marks: Array) -> Any:
    """The tensor as it is, if all its entries are known. `marks` covers its first axes."""
    if marks.min(initial=KNOWN) == KNOWN:
        return values
    return with_marks(values, spread(marks, values.ndim), not marks.any())


def spread(marks: Array, axes: int) -> Any:
    return torch.from_numpy(marks.astype("int8").reshape(marks.shape + (1,) * (axes - marks.ndim)))


def with_marks(values: Any, marks: Any, is_void: bool) -> Any:
    label = values.as_subclass(Label)
    label.marks, label.is_void = marks.to(values.device), is_void
    return label


def _joint(operands: Any) -> tuple[Any, bool]:
    labels = [operand for operand in operands if isinstance(operand, Label)]
    marks = functools.reduce(torch.minimum, (label.marks for label in labels))
    return marks, any(label.is_void for label in labels)


def _known(values: Any, marks: Any) -> Any:
    """Unlike a product with 0, this stops NaN, on the way back too."""
    return torch.where(marks == KNOWN, values, 0) if torch.is_tensor(values) else values


def _each(func: Any, *args: Any, **kwargs: Any) -> Any:
    return with_marks(func(*args, **kwargs), *_joint(args))


def _convert(func: Any, label: Any, *args: Any, **kwargs: Any) -> Any:
    values = func(label, *args, **kwargs)
    keeps_marks = isinstance(label, Label) and values.is_floating_point()
    return with_marks(values, label.marks, label.is_void) if keeps_marks else values


def _choose(func: Any, condition: Any, *branches: Any, **kwargs: Any) -> Any:
    values = func(condition, *branches, **kwargs)
    if [type(branch) for branch in branches] != [Label, Label]:
        return values
    one, other = branches
    return with_marks(
        values, func(condition, one.marks, other.marks), one.is_void and other.is_void
    )


def _einsum(func: Any, equation: str, *operands: Any) -> Any:
    """NequIP divides by a sample's atoms in this way."""
    if equation.replace(" ", "") == "n...,n->n..." and not isinstance(operands[1], Label):
        return _each(func, equation, *operands)
    return func(equation, *operands)


def _difference(func: Any, one: Any, other: Any, **kwargs: Any) -> Any:
    marks, is_void = _joint((one, other))
    return with_marks(_known(func(one, other, **kwargs), marks), marks, is_void)


def _loss(func: Any, one: Any, other: Any, *, reduction: str = "mean", **kwargs: Any) -> Any:
    marks, is_void = _joint((one, other))
    errors = func(_known(one, marks), _known(other, marks), reduction="none", **kwargs)
    errors = with_marks(errors, marks, is_void)
    return errors if reduction == "none" else _reduce(getattr(torch, reduction), errors)


def _rearrange(func: Any, label: Any, *args: Any, **kwargs: Any) -> Any:
    values = func(label, *args, **kwargs)
    if not isinstance(label, Label):
        return values
    marks = label.marks.expand(label.shape).to(label.dtype).contiguous()
    return with_marks(values, func(marks, *args, **kwargs).char(), label.is_void)


def _assign(func: Any, target: Any, key: Any, values: Any) -> None:
    """The stratified losses put their errors into a plain tensor, which becomes a Label."""
    func(target, key, values)
    if type(target) not in (torch.Tensor, Label) or not target.is_floating_point():
        return
    marks = torch.empty_like(target, dtype=torch.int8)
    marks[...] = getattr(target, "marks", KNOWN)
    marks[key] = getattr(values, "marks", KNOWN)
    if not isinstance(target, Label):
        target.__class__, target.is_void = Label, getattr(values, "is_void", False)
    target.marks = marks


def _reduce(func: Any, label: Label, *args: Any, **kwargs: Any) -> Any:
    marks = label.marks.expand(label.shape)
    values = func(_known(label, marks), *args, **kwargs)
    counted, known = (func((marks >= m).to(label.dtype), *args, **kwargs) for m in (MISSING, KNOWN))
    if func.__name__ == "mean":
        values = torch.where(counted > 0, values / counted, 0)
    if values.ndim:
        return with_marks(values, (counted > 0).char() + (known > 0), label.is_void)
    return values.as_subclass(_Zero) if label.is_void else values


def _count(_: Any, label: Label) -> int:
    return _NoEntries() if label.is_void else int(label.marks.expand(label.shape).count_nonzero())


class _NoEntries(int):
    """0, which passes NequIP's test for more than none. A rank whose loss skipped all its labels
    would have no gradient to join the others with, and sums of another type than theirs."""

    def __gt__(self, other: int) -> bool:
        return other <= 0


class _Zero(_Special):
    """The loss of no labels. NequIP divides it by their count, and that leaves it 0."""

    @classmethod
    def __torch_function__(cls, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        with _plainly():
            result = func(*args, **kwargs or {})
            if func.__name__ not in ("add", "sub", "mul", "div"):
                return result
            if func.__name__ == "div" and isinstance(args[0], _Zero) and not args[0].any():
                result = args[0].expand_as(result)
            return result if result.any() else result.as_subclass(_Zero)


_RULES: dict[str, Callable[..., Any]] = {
    name: rule
    for rule, names in (
        (_each, "mul div neg abs square pow"),
        (_convert, "to cpu cuda xpu float double clone detach contiguous pin_memory"),
        (_choose, "where"),
        (_einsum, "einsum"),
        (_difference, "sub rsub"),
        (_loss, "huber_loss mse_loss l1_loss smooth_l1_loss"),
        (_rearrange, "getitem masked_select view reshape flatten squeeze unsqueeze"),
        (_assign, "setitem"),
        (_reduce, "sum mean norm linalg_vector_norm"),
        (_count, "numel"),
    )
    for name in names.split()
}
