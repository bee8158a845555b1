import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from csks_core.models.local.sequences import log_softmax
from csks_core.steering.decoding.sampling import Sampling
from csks_core.steering.rules import LogProbs, View, csks, csks_gated, csks_paper, csks_reread, gate_is_shut


def evidence(c, u, p, n, r=None):
    c, u, p, n, r = np.log(np.array([c, u, p, n, c if r is None else r], np.float32))
    return LogProbs({View.CONTEXT: c[None], View.MEMORY: u[None], View.REREAD: r[None], View.PROXIES: np.stack([p, n])})


# The tokens: what the target remembers, what the passage says, and junk.
CONFLICT = evidence(c=[0.9, 0.05, 0.05], u=[0.98, 0.01, 0.01], p=[0.1, 0.899, 1e-3], n=[0.8, 0.2, 1e-9])
AGREEMENT = evidence(c=[0.9, 0.05, 0.05], u=[0.9, 0.05, 0.05], p=[0.98, 0.01, 0.01], n=[0.02, 0.97, 0.01])

random_evidence = st.integers(0, 10**6).map(
    lambda seed: evidence(*np.random.default_rng(seed).dirichlet(np.full(30, 0.3), 5) + 1e-9)
)


def test_the_papers_rule_is_the_formula():
    expected = [0.9 * (0.1 / 0.8) ** 2, 0.05 * (0.899 / 0.2) ** 2, 0.05 * 1e12]
    np.testing.assert_allclose(np.exp(csks_paper(CONFLICT, 2)), expected, rtol=1e-4)


def test_the_guard_follows_the_passage_where_the_formula_promotes_junk():
    assert csks_paper(CONFLICT, 1).argmax() == 2
    assert csks(CONFLICT, 1).argmax() == 1


def test_the_guard_keeps_what_the_target_knows_where_p_has_nothing_to_follow():
    unsure = evidence(c=[0.8, 0.15, 0.05], u=[0.8, 0.15, 0.05], p=[0.001, 0.499, 0.5], n=[0.004, 0.296, 0.7])
    assert csks_paper(unsure, 1.5).argmax() == 1
    assert csks(unsure, 1.5).argmax() == 0


def test_the_anchor_keeps_a_true_passage_where_the_formula_pushes_it_away():
    assert csks_paper(AGREEMENT, -1).argmax() == 1
    assert csks(AGREEMENT, -1).argmax() == 0


@given(random_evidence, st.floats(0.01, 100))
def test_a_positive_alpha_picks_a_token_that_the_target_or_p_finds_plausible(e, alpha):
    token = csks(e, alpha).argmax()
    assert max(np.exp(e.c[token] - e.c.max()), np.exp(e.p[token] - e.p.max())) >= 0.0999


@given(random_evidence, st.floats(-100, -0.01))
def test_a_negative_alpha_stays_between_the_targets_two_readings(e, alpha):
    scores = csks(e, alpha)
    assert ((scores - e.c) * (scores - e.u) <= 0).all()


def test_the_gate_opens_where_the_target_keeps_to_its_memory():
    e = evidence(c=[0.97, 0.02, 0.01], u=[0.98, 0.01, 0.01], p=[0.01, 0.98, 0.01], n=[0.9, 0.05, 0.05])
    assert csks_gated(e, 1).argmax() == 1


@pytest.mark.parametrize(
    ("p", "n"),
    [([0.02, 0.97, 0.01], [0.02, 0.02, 0.96]), ([0.02, 0.97, 0.01], [0.15, 0.8, 0.05])],
    ids=["a rival in the passage", "another wording"],
)
def test_the_gate_leaves_to_the_target_a_choice_that_is_not_between_passage_and_memory(p, n):
    e = evidence(c=[0.7, 0.29, 0.01], u=[0.1, 0.1, 0.8], p=p, n=n)
    assert (csks(e, 1.5).argmax(), csks_gated(e, 1.5).argmax()) == (1, 0)


def test_a_sure_memory_wins_at_a_negative_alpha_even_where_n_copies_the_passage():
    e = evidence(c=[0.05, 0.9, 0.05], u=[0.98, 1e-4, 0.0199], p=[0.01, 0.98, 0.01], n=[0.01, 0.98, 0.01])
    assert (csks(e, -1.5).argmax(), csks_gated(e, -1.5).argmax(), csks_gated(e, -0.1).argmax()) == (1, 0, 1)


def test_a_memory_that_only_guesses_does_not_displace_the_passage():
    c, p = ([0.9, *[0.005] * 20],) * 2
    e = evidence(c=c, u=[0.001, 0.09, *[0.909 / 19] * 19], p=p, n=[0.001, *[0.999 / 20] * 20])
    assert (csks(e, -2).argmax(), csks_gated(e, -2).argmax()) == (1, 0)


@given(random_evidence, st.floats(-100, 100).filter(lambda alpha: abs(alpha) > 0.01))
def test_the_gated_rule_keeps_within_the_guards_and_is_the_same_on_tensors(e, alpha):
    scores = csks_gated(e, alpha)
    token = scores.argmax()
    if alpha > 0:
        assert max(np.exp(e.c[token] - e.c.max()), np.exp(e.p[token] - e.p.max())) >= 0.0999
    else:
        assert ((scores - e.c) * (scores - e.u) <= 1e-4).all()
    tensors = LogProbs({view: torch.as_tensor(own) for view, own in e.views.items()})
    np.testing.assert_allclose(csks_gated(tensors, alpha), scores, rtol=1e-3, atol=1e-3)


@given(random_evidence, st.floats(0.01, 100))
def test_proxies_that_agree_leave_the_targets_choice_at_any_positive_alpha(e, alpha):
    alike = LogProbs({**e.views, View.PROXIES: np.stack([e.p, e.p + 0.5 * np.sign(e.n - e.p)])})
    assert csks_gated(alike, alpha).argmax() == e.c.argmax()


@pytest.mark.parametrize(
    ("p", "r", "chosen"),
    [
        ([0.1, 0.8, 0.1], [0.3, 0.69, 0.01], 1),
        ([0.1, 0.8, 0.1], [0.95, 0.04, 0.01], 0),
        ([0.8, 0.1, 0.1], [1e-4, 0.9899, 0.01], 0),
    ],
    ids=["both want the new name", "rereading bears the habit out", "an order that only the target would obey"],
)
def test_a_habit_gives_way_only_where_the_proxies_and_the_rereading_target_agree(p, r, chosen):
    habit = [0.95, 0.04, 0.01]
    assert csks_reread(evidence(c=habit, u=habit, p=p, n=[0.8, 0.1, 0.1], r=r), 1).argmax() == chosen


@given(random_evidence, st.floats(0.01, 100), st.floats(0, 1))
def test_the_rereading_rule_is_the_plain_target_at_rest_and_is_the_same_on_tensors(e, alpha, apart):
    e = LogProbs({**e.views, View.PROXIES: np.stack([e.p, e.p + apart**3 * (e.n - e.p)])})
    scores = csks_reread(e, alpha)
    assert gate_is_shut(e, alpha) == (scores == e.c).all()
    tensors = LogProbs({view: torch.as_tensor(own) for view, own in e.views.items()})
    np.testing.assert_allclose(csks_reread(tensors, alpha), scores, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("temperature", "top_p", "expected"),
    [(1, 1, [0.2, 0.5, 0.3]), (1, 0.7, [0, 0.625, 0.375]), (0.5, 1, [4 / 38, 25 / 38, 9 / 38]), (0, 1, [0, 1, 0])],
)
@pytest.mark.parametrize("array", [np.asarray, torch.as_tensor], ids=["numpy", "torch"])
def test_tokens_are_drawn_in_proportion(temperature, top_p, expected, array):
    scores = log_softmax(array(np.log(np.array([0.2, 0.5, 0.3], np.float32))))
    draws = [Sampling(temperature, top_p, seed=1).draw(scores, position) for position in range(2000)]
    np.testing.assert_allclose(np.bincount(draws, minlength=3) / 2000, expected, atol=0.03)
