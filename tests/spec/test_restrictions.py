import math

import numpy as np
import pytest

from evidax import ArgumentError
from evidax.spec.hypotheses.restrictions import restrictions_of


def restrictions(text, names="abcd"):
    return restrictions_of(text, tuple(names), True)


@pytest.mark.parametrize(
    ("text", "probability"),
    [
        ("a < b", 1 / 2),
        ("a < b < c < d", 1 / 24),
        ("a < b < c & a < c", 1 / 6),
        ("a > (b, c, d)", 1 / 4),
        ("(a, b) < (c, d)", 1 / 6),
        ("a < (b, c) < d", 1 / 12),
        ("a < b & c < d", 1 / 4),
        ("a < b > c < d", 5 / 24),  # the fourth zigzag number
        ("a = b < c < d", 1 / 6),
        ("a = b & a < c & b < c", 1 / 2),
        ("a - b > c - d > 0", 1 / 8),
        ("a + b > c + d & a > b", 1 / 4),
        ("a = b = c = d", 1),
    ],
)
def test_prior_probabilities_are_exact(text, probability):
    (restriction,) = restrictions(text).each
    assert math.exp(restriction.log_prior) == pytest.approx(probability, rel=1e-14)


def test_counts_the_orderings_of_twenty_groups():
    names = "abcdefghijklmnopqrst"
    in_order, blocks = restrictions(f"{'<'.join(names)}; (a,b,c,d,e) < (f,g,h,i,j)", names).each
    assert in_order.log_prior == pytest.approx(-math.lgamma(21))
    assert blocks.log_prior == pytest.approx(-math.log(math.comb(10, 5)))


def test_groups_that_are_equal_by_implication_are_merged():
    (restriction,) = restrictions("a + b = 2*c & a = c & c < d").each
    assert restriction.subspace.only_merges
    assert restriction.subspace.membership.tolist() == [[1, 0], [1, 0], [1, 0], [0, 1]]


def test_every_point_lies_in_a_hypothesis_or_in_one_piece_of_the_complement():
    found = restrictions("a < b < c; b < (c, d); a - b > c - d > 0; a = d")
    points = np.random.default_rng(0).normal(size=(2000, 4))
    inside = np.any([hypothesis.holds(points) for hypothesis in found.hypotheses[:3]], axis=0)
    pieces = sum((points @ piece.rows.T > 0).all(1) for piece in found.complement)
    assert (pieces == ~inside).all()


def test_too_many_inequalities_are_refused():
    with pytest.raises(ArgumentError, match="over 64 inequalities"):
        restrictions("(a,b,c,d,e,f,g,h,i) < (j,k,l,m,n,o,p,q)", "abcdefghijklmnopq")
