"""What a pair is trained to do: each proxy writes its own answer, and P − N is large only where those differ."""

from typing import NamedTuple

import torch
from torch.nn.functional import huber_loss, softplus

_MARGIN = 3.0  # that P − N is to reach for P's token, and N − P for N's
_SHARED_WEIGHT = 0.2  # of the cross-entropy of tokens on which the answers agree
_SILENCE_WEIGHT = 2.0
_RIVALS = 8  # likely tokens, for which P − N is held at zero too


class Prediction(NamedTuple):
    log_probs: torch.Tensor  # [tokens, vocabulary]
    labels: torch.Tensor  # [tokens]

    def of(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.log_probs.gather(1, tokens[:, None])[:, 0]


def pair_loss(p: Prediction, n: Prediction, paired: bool) -> tuple[torch.Tensor, list[float]]:
    """The loss, and each proxy's cross-entropy. Paired proxies have read the same tokens."""
    p_loss, n_loss = -p.of(p.labels), -n.of(n.labels)
    each = [p_loss.mean().item(), n_loss.mean().item()]
    if not paired:
        return p_loss.mean() + n_loss.mean(), each
    deciding = p.labels != n.labels
    rivals = (p.log_probs + n.log_probs).detach().topk(_RIVALS).indices
    tokens = torch.cat([p.labels[:, None], n.labels[:, None], rivals], 1)
    shift = p.log_probs.gather(1, tokens) - n.log_probs.gather(1, tokens)  # [tokens, 2 + rivals]

    apart = softplus(_MARGIN - shift[:, 0]) + softplus(_MARGIN + shift[:, 1])
    noise = huber_loss(shift, torch.zeros_like(shift), reduction="none")
    silent = _SILENCE_WEIGHT * (noise[:, 0] + noise[:, 2:].mean(1))
    loss = _mean((p_loss + n_loss) / 2 + apart, deciding) + _mean(
        _SHARED_WEIGHT * (p_loss + n_loss) + silent, ~deciding
    )
    return loss, each


def _mean(values: torch.Tensor, chosen: torch.Tensor) -> torch.Tensor:
    """Deciding tokens are few, and count as much as all the others together."""
    return values[chosen].sum() / chosen.sum().clamp(min=1)
