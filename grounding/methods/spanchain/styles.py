"""Two styles in which sentences describe a video, each a prior over spans and over the gaps between them.

In one, sentences name brief actions within a scene. In the other, they divide the video into parts. The
numbers are log weights unless a comment says otherwise. They were fitted once, for all data sets together.
"""

from dataclasses import dataclass, fields, replace
from typing import Self

from torch import Tensor

Number = float | Tensor  # a tensor while a correction is learned

GAP_STEPS_BACK = (-2, -1, -0.5, -0.25)  # in typical spans; then come gaps of 0 and of 1 clip
GAP_STEPS_ON = (0.25, 0.5, 1, 1.5, 2, 3, 5)


@dataclass(frozen=True)
class Numbers:
    """Named constants that training can shift."""

    def count(self) -> int:
        values = (getattr(self, field.name) for field in fields(self))
        return sum(len(value) if isinstance(value, tuple) else 1 for value in values)

    def shifted(self, shifts: Tensor) -> Self:
        """A copy with `count()` shifts added to its numbers, in the order of the fields."""
        changed, used = {}, 0
        for field in fields(self):
            value = shifts.new_tensor(getattr(self, field.name))
            changed[field.name] = value + shifts[used : used + value.numel()].view_as(value)
            used += value.numel()
        return replace(self, **changed)


@dataclass(frozen=True)
class Style(Numbers):
    # The logarithm of a typical span's seconds is length + room_power * log(a sentence's room / 8 s).
    length: Number
    room_power: Number
    log_spread: Number  # of the logarithm of a span's length
    odd_length: Number  # of a second, much wider, distribution of lengths

    # What is taken off a likeness, or added to it.
    rivalry: Number
    neighbours: Number  # the share of the other sentences' mean likeness
    novelty: Number

    # How a span's mean likeness counts.
    log_gain: Number
    alone_gain: Number  # added to that over the number of sentences, since one alone has no order to go by
    variety_power: Number  # a video that hardly changes says less
    length_power: Number  # a longer span is more evidence
    inner_rim: Number  # of the likeness just inside each end
    outer_rim: Number  # and just outside

    # What the pictures alone say.
    video_edge: Number  # of a span that starts or ends with the video
    changes: tuple[float, ...] | Tensor  # at a span's start and end
    cuts_at_ends: tuple[float, ...] | Tensor
    cuts_inside: tuple[float, ...] | Tensor
    motion_inside: Number

    # The chain. The gap steps above divide the gaps into ranges, and each range has a weight.
    from_start: tuple[float, ...] | Tensor  # of the gap from the start of the sentence before
    from_end: tuple[float, ...] | Tensor
    free: Number  # of a sentence that stands outside the order


@dataclass(frozen=True)
class Weighing(Numbers):
    """How the styles, and reading in order or not, are weighed against each other."""

    # The log odds of PARTS weigh these: 1, a sentence's room, that times the number of sentences, the video's
    # variety, and how much better PARTS explains the pictures, the likenesses and the order.
    parts: tuple[float, ...] | Tensor
    in_order: Number  # the log odds beforehand
    order_fit: Number  # the weight of the order's log marginal likelihood


ACTIONS = Style(
    length=2.05,
    room_power=0.2,
    log_spread=-1.1,
    odd_length=-7.0,
    rivalry=0.2,
    neighbours=0.15,
    novelty=0.25,
    log_gain=1.3,
    alone_gain=0.45,
    variety_power=-0.6,
    length_power=0.2,
    inner_rim=-0.9,
    outer_rim=-0.25,
    video_edge=1.7,
    changes=(0.0, 0.2, 0.75),
    cuts_at_ends=(0.45, -0.2),
    cuts_inside=(-1.4, -1.6),
    motion_inside=0.45,
    from_start=(-7.9, -5.8, -3.7, -1.8, 0.1, 2.0, 2.3, 1.6, 1.6, 1.6, 1.6, 1.3, 0.7, -1.7),
    from_end=(-7.5, -4.1, -1.2, 1.6, 2.6, 2.6, 1.8, 1.2, 0.9, 0.7, 0.5, 0.0, -1.3, -2.4),
    free=-3.3,
)
PARTS = Style(
    length=2.7,
    room_power=0.95,
    log_spread=-0.3,
    odd_length=0.0,
    rivalry=0.95,
    neighbours=0.45,
    novelty=0.8,
    log_gain=1.4,
    alone_gain=0.2,
    variety_power=1.25,
    length_power=0.3,
    inner_rim=-0.2,
    outer_rim=-0.4,
    video_edge=3.0,
    changes=(-0.1, 0.3, 0.35),
    cuts_at_ends=(1.7, 0.0),
    cuts_inside=(0.0, -1.35),
    motion_inside=0.2,
    from_start=(-8.5, -7.7, -6.7, -5.8, -4.8, -4.0, -2.9, -1.5, -0.1, 0.7, 0.4, -0.5, -1.2, -1.3),
    from_end=(-8.1, -6.5, -4.6, -2.3, 1.2, 2.8, 1.1, -0.2, -0.3, -1.4, -2.0, -2.3, -2.6, -2.7),
    free=-6.0,
)
WEIGHING = Weighing(parts=(-4.1, 3.0, 1.9, 0.8, 3.6, 0.3, 2.6), in_order=1.85, order_fit=1.35)
