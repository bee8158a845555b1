"""How a pair's adapters are shaped and trained."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Hyperparameters:
    """Jobs store these: a new field needs a default."""

    rank: int = 8
    modules: tuple[str, ...] = ("q_proj", "k_proj", "v_proj", "down_proj")
    dropout: float = 0.0
    learning_rate: float = 1e-3
    batch_size: int = 8
    epochs: int = 1
    steps: int | None = None  # for each proxy, in place of the epochs
    seed: int = 0


# For going on from a shipped pair. A small batch fits a laptop.
CONTINUED = Hyperparameters(learning_rate=3e-4, batch_size=4)
# The authors' own, but for the batch size.
PAPER = Hyperparameters(16, ("q_proj", "v_proj", "down_proj"), dropout=0.05, learning_rate=5e-5, epochs=3)
