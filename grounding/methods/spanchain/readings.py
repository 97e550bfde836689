"""The ways to read a paragraph: in each style, and in order or not. The posterior is their mixture.

Each reading is weighed by how well it explains the video. For the order, that is the chain's total weight
over the total weight that it would have if no sentence had been read.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from grounding.batch import Batch
from grounding.methods.spanchain.chain import Chain, Step, rows_by_step
from grounding.methods.spanchain.grid import Grid
from grounding.methods.spanchain.spans import USUAL_ROOM, StyledSpans, exp_or_zero
from grounding.methods.spanchain.styles import Weighing

LONG_PARAGRAPH = 20  # sentences
ORDER_ALLOWANCE = 0.15  # for each one beyond that, since weak likenesses add up to false evidence
NEGLIGIBLE = 1e-4  # a reading with less weight in every paragraph is left out of the posterior


class Spans(Protocol):
    """What a chain needs to know of a batch's spans. `StyledSpans` describes each part."""

    grid: Grid
    blind: Tensor
    picture_fit: Tensor

    def probabilities(self, rows: Tensor) -> tuple[Tensor, Tensor]: ...

    def links(self) -> tuple[Tensor, Tensor, Tensor]: ...


class StyleReading:
    """One style's chains, with the paragraphs in the `order` of their steps."""

    def __init__(self, spans: Spans, order: Tensor, rows: Sequence[Tensor], ordered: bool) -> None:
        self.text_fit = spans.picture_fit.new_zeros(len(order))
        self.order_fit = torch.zeros_like(self.text_fit)
        self.chain: Chain | None = None
        fits: dict[int, Tensor] = {}

        # A gradient keeps every step anyway. Without one, a long video holds one step at a time.
        @lru_cache(None if torch.is_grad_enabled() else 1)
        def alone(k: int) -> Tensor:
            probabilities, fits[k] = spans.probabilities(rows[k])
            return probabilities

        self.alone: Callable[[int], Tensor] = alone
        if ordered and len(rows) > 1:
            edges, links, free = spans.links()
            steps = [Step(partial(alone, k), links[step], free[step]) for k, step in enumerate(rows)]
            self.chain = Chain(steps, spans.grid, edges[order])
            with torch.no_grad():  # or training would learn to claim that every paragraph is in order
                blind = exp_or_zero(spans.blind[order])
                unread = [step._replace(spans=partial(blind.narrow, 0, 0, len(step.free))) for step in steps]
                fit = self.chain.log_weight() - Chain(unread, spans.grid, edges[order]).log_weight()
                self.order_fit = fit.float()[order.argsort()]
        for k, step in enumerate(rows):
            if k not in fits:
                alone(k)
            self.text_fit = self.text_fit.index_add(0, order[: len(step)], fits[k])


class Readings:
    """`styles` are the spans of ACTIONS and of PARTS. Unless `ordered`, the order is never assumed."""

    def __init__(
        self, batch: Batch, styles: Sequence[StyledSpans], weighing: Weighing, variety: Tensor, ordered: bool
    ) -> None:
        self._order, self._rows = rows_by_step(batch.sentence_mask)
        self._styles = [StyleReading(spans, self._order, self._rows, ordered) for spans in styles]
        actions, parts = styles
        sizes = parts.sizes
        order_fit = torch.stack([style.order_fit for style in self._styles], 1)  # [B, style]
        allowance = ORDER_ALLOWANCE * (sizes.sentences[:, None] - LONG_PARAGRAPH).clamp(min=0)
        in_order = (weighing.in_order + weighing.order_fit * (order_fit + allowance)).sigmoid() * ordered

        # Neighbouring sentences err together, so evidence grows only with the root of their number.
        text_fit = (self._styles[1].text_fit - self._styles[0].text_fit) / sizes.sentences.sqrt()
        chain_fit = F.softplus(order_fit).diff()[:, 0] / sizes.sentences.sqrt()
        room, sentences = (sizes.room / USUAL_ROOM).log().clamp(-1, 2), sizes.sentences.clamp(max=8).log()
        picture_fit = parts.picture_fit - actions.picture_fit
        clues = [torch.ones_like(room), room, room * sentences, variety, picture_fit, text_fit, chain_fit]
        parts_odds = torch.stack(clues, 1) @ torch.as_tensor(weighing.parts, device=room.device)
        by_style = torch.stack([-parts_odds, parts_odds], 1).sigmoid()
        self.weights = by_style[..., None] * torch.stack([in_order, 1 - in_order], 2)  # [B, style, order]
        self.unordered = self.weights[..., 1].sum(1) * (sizes.sentences > 1)  # [B]

    def posteriors(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Some of the S sentences at a time: their rows, and their [N, L, T] posteriors."""
        return mixed_posteriors(self._styles, self.weights[self._order], self._rows)


def mixed_posteriors(
    styles: Sequence[StyleReading], weights: Tensor, rows_of_steps: Sequence[Tensor]
) -> Iterator[tuple[Tensor, Tensor]]:
    """Mix readings by their [B, style, order] weights, with the paragraphs in the order of their steps."""
    sources: list[tuple[Tensor, Iterator[Tensor]]] = []
    for n, style in enumerate(styles):
        in_order, alone = weights[:, n].unbind(1)
        if style.chain is None:
            alone = alone + in_order
        else:
            sources.append((in_order, (posterior for _, posterior in style.chain.marginals())))
        sources.append((alone, map(style.alone, reversed(range(len(rows_of_steps))))))
    sources = [(weight, steps) for weight, steps in sources if weight.max() > NEGLIGIBLE]
    for rows in reversed(rows_of_steps):
        first, *others = (next(steps) * weight[: len(rows), None, None] for weight, steps in sources)
        yield rows, sum(others, first)
