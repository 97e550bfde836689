"""Makes a method's confidence and its "absent" signal mean what they say, from validation videos."""

import numpy as np
import torch
from torch import Tensor, nn

PRIOR_SENTENCES = 10  # what the model's own figures count for against the validation ones
# The share of absent sentences in a paragraph that describes its video, and in a careless one.
ABSENT_SHARES = (0.02, 0.6)
CARELESS = 0.2  # the chance of the second kind of paragraph beforehand


def chance_present(absent: Tensor, mask: Tensor) -> Tensor:
    """[B, K]: the chance that each sentence is in its video.

    `absent` assumes even odds. Most sentences that people ask for are there, and the others tend to come in
    the same paragraphs, so each paragraph's share of them is inferred.
    """
    shares = absent.new_tensor(ABSENT_SHARES)
    there, missing = (1 - shares) * (1 - absent[..., None]), shares * absent[..., None]
    fits = ((there + missing).log() * mask[..., None]).sum(1, keepdim=True)
    kinds = (fits + absent.new_tensor([1 - CARELESS, CARELESS]).log()).softmax(2)
    return (kinds * there / (there + missing)).sum(2)


class Calibration(nn.Module):
    """Two straight lines. Until they are fitted, they change nothing."""

    iou_line: Tensor  # slope and offset
    absent_line: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("iou_line", torch.tensor([1.0, 0.0]))
        self.register_buffer("absent_line", torch.tensor([1.0, 0.0]))

    def confidence(self, expected_iou: Tensor) -> Tensor:
        """An answer that the model rules out stays at zero, whatever the offset."""
        fitted = self.iou_line[0] * expected_iou + self.iou_line[1]
        return fitted.clamp(expected_iou / 2, (2 * expected_iou).clamp(max=1))

    def absent(self, evidence: Tensor) -> Tensor:
        return (self.absent_line[1] - self.absent_line[0] * evidence).sigmoid()

    def fit_confidence(self, expected: np.ndarray, ious: np.ndarray) -> None:
        """Least squares, with a few made-up sentences on which the model is right, for when there are few."""
        anchors = np.linspace(0, 1, PRIOR_SENTENCES)
        expected, ious = np.concatenate([expected, anchors]), np.concatenate([ious, anchors])
        slope = max(np.polyfit(expected, ious, 1)[0], 0.05)  # ranks must keep their order
        self.iou_line.copy_(torch.tensor([slope, ious.mean() - slope * expected.mean()]))

    def fit_absent(self, chances: np.ndarray, absent: np.ndarray) -> None:
        """Logistic regression on the unfitted `chances`, with both kinds of sentence equally likely."""
        from scipy.optimize import minimize
        from scipy.special import logit

        inputs, signs = logit(chances.clip(1e-6, 1 - 1e-6)), np.where(absent, 1, -1)
        weights = len(absent) / 2 / np.where(absent, absent.sum(), (~absent).sum())

        def cost(line: np.ndarray) -> float:
            return weights @ np.logaddexp(0, -signs * (line[0] * inputs + line[1])) + line[0] ** 2 / 2

        self.absent_line.copy_(
            torch.from_numpy(minimize(cost, np.zeros(2), bounds=[(0.01, None), (None, None)]).x)
        )
