import contextlib
import itertools
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evidax import ArgumentError
from evidax.spec.hypotheses.parsing import (
    MAX_CONSTRAINTS,
    MAX_HYPOTHESES,
    mentioned_names,
    parse_hypotheses,
    refuse_equalities,
    require_contrasts,
    require_zero_bounds,
)
from evidax.spec.hypotheses.syntax import MAX_LENGTH, MAX_NESTING, spelling

NAMES = ("a", "b", "c", "d")
POINTS = np.random.default_rng(0).normal(0, 3, (2000, 4))


def parse_one(text, names=NAMES):
    (hypothesis,) = parse_hypotheses(text, names)
    return hypothesis


def refusal(text, names=NAMES, check=lambda hypotheses: None):
    """The message's first line, and the part of the text that it underlines."""
    with pytest.raises(ArgumentError) as caught:
        check(parse_hypotheses(text, names))
    assert caught.value.argument == "hypothesis"
    message, line, carets = caught.value.message.split("\n")
    return message, "".join(c for c, mark in zip(line, carets, strict=False) if mark == "^")


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("a < b < c", lambda a, b, c, d: a < b < c),
        ("a<b>c", lambda a, b, c, d: a < b > c),
        ("a > (b, c)", lambda a, b, c, d: a > max(b, c)),
        ("(a, b) > (c, d) > -4", lambda a, b, c, d: min(a, b) > max(c, d) and min(c, d) > -4),
        ("((a, b), c + 1) > d", lambda a, b, c, d: min(a, b, c + 1) > d),
        ("a < b &\n c < d;", lambda a, b, c, d: a < b and c < d),
        ("(a < b) && ((c) < d)", lambda a, b, c, d: a < b and c < d),
        ("a - b > c - d", lambda a, b, c, d: a - b > c - d),
        ("a - (b - c) > d", lambda a, b, c, d: a - b + c > d),
        ("(a + b)/2 > c", lambda a, b, c, d: (a + b) / 2 > c),
        ("-5 < a & a < 5", lambda a, b, c, d: abs(a) < 5),
        ("2a + .5 * b*3 - 2(c - 1e0) > 1/4/2", lambda a, b, c, d: 2 * a + 1.5 * b - 2 * c > -1.875),
        ("a<-b", lambda a, b, c, d: a < -b),
        ("- -a >= −b * -2", lambda a, b, c, d: a > 2 * b),
        ("a ≤ b <= c ≥ d", lambda a, b, c, d: a < b < c > d),
    ],
)
def test_a_hypothesis_means_what_it_says(text, meaning):
    hypothesis, expected = parse_one(text), [meaning(*point) for point in POINTS]
    by_matrix = (hypothesis.inequality_bounds < POINTS @ hypothesis.inequalities.T).all(1)
    assert by_matrix.tolist() == hypothesis.holds(POINTS).tolist() == expected
    assert not hypothesis.equalities.size


def test_repeats_are_dropped_and_rows_scaled():
    hypothesis = parse_one("a = b == c & c = a & 3*c < 3*d - 6 & d - 2 > c")
    assert hypothesis.equalities.tolist() == [[1, -1, 0, 0], [0, 1, -1, 0]]
    assert hypothesis.equality_bounds.tolist() == [0, 0]
    assert hypothesis.inequalities.tolist() == [[0, 0, -1, 1]]
    assert hypothesis.inequality_bounds.tolist() == [2]


def test_ties_meet_only_the_relations_that_allow_them():
    strict, loose = parse_hypotheses("a > 3; a >= 3", ["a"])
    assert (strict.text, loose.text) == ("a > 3", "a >= 3")
    assert (strict.holds(np.array([3.0])), loose.holds(np.array([3.0]))) == (False, True)


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("beta[0]", "beta[0]"),
        ("w[0, 1]", "w[0,1]"),
        ("sex:age.2", "sex:age.2"),
        ("F=~x1", "F=~x1"),
        ("y~1", "y~1"),
        ("größe", "größe"),
        ("(Intercept)", "(Intercept)"),
        ("10mg", "10mg"),
        ('"low dose"', "low dose"),
        ("'a < b; (c'", "a < b; (c"),
        ("`2`", "2"),
    ],
)
def test_names_as_they_come(written, name):
    assert parse_one(f"{written} > mg", [name, "mg"]).inequalities.tolist() == [[1, -1]]


@given(st.text(st.characters(exclude_characters="`"), max_size=12).filter("other".__ne__))
def test_any_label_can_be_named(label):
    assert parse_one(f"{spelling(label)}>other", [label, "other"]).inequalities.tolist() == [
        [1, -1]
    ]


def test_mentioned_names_come_in_order():
    assert mentioned_names("c > 2*'x y'; a < c") == ("c", "x y", "a")


@pytest.mark.parametrize(
    ("text", "words", "underlined"),
    [
        ("a < B", "did you mean b?", "B"),
        ("a < zebra", "the names are a, b, c, d", "zebra"),
        ("a < b &", "the text ends", ""),
        ("a + b", "a comparison", ""),
        ("a << b", "expected a name", "<"),
        ("a < b c", "quotes", "c"),
        ("a < b and c < d", "join constraints with &", "and"),
        ("a < b | c < d", "no 'or'", "|"),
        ("a > b, c", "brackets", ","),
        ("a < (b", "never closed", "("),
        ("a < b)", "never opened", ")"),
        ("a < 'b", "never closed", "'"),
        ("a * b > 0", "linear", "a * b"),
        ("1 / a > 0", "linear", "1 / a"),
        ("a / (1 - 1) > 0", "divides by zero", "(1 - 1)"),
        ("a < (b, c) + 1", "whole side", "(b, c)"),
        ("a < 1e999999999", "digits", "1e999999999"),
        ("a < 1e90 * 1e90", "digits", "1e90 * 1e90"),
        ("b < c & a < a", "always", "a < a"),
        ("0.1*a + 0.2*a > 0.3*a", "always", "0.1*a + 0.2*a > 0.3*a"),
        ("a < b < c < a & d > 0", "contradicts a < b & b < c", "c < a"),
        ("a < b; a = b & c < d & a < b", "contradicts a = b", "a < b"),
        ("a = 1 & 2*a = 3", "contradicts a = 1", "2*a = 3"),
        ("5 < a < -5", "contradicts 5 < a", "a < -5"),
        ("0.3 < a < 0.1 + 0.2", "contradicts", "a < 0.1 + 0.2"),
        ("a + b > 1 & (a, b) < 0.5", "contradicts a + b > 1", "(a, b) < 0.5"),
        ("a - b > c - d & a < c & d < b", "contradicts", "d < b"),
    ],
)
def test_a_mistake_is_pointed_at(text, words, underlined):
    message, marked = refusal(text)
    assert words in message
    assert marked == underlined


def test_a_label_that_needs_quotes_is_suggested_with_them():
    assert 'did you mean "pre-test"?' in refusal("pre-test < post", ["pre-test", "post"])[0]
    assert 'in quotes: "1"' in refusal("1 < 2", ["1", "2"])[0]


@pytest.mark.parametrize(
    "text", ["1e-12 < a < 2e-12 & b < 1e9", "1e6 < a < 1e6 + 1", "1e-30*a < b < 2e-30*a & a < 1"]
)
def test_units_do_not_make_a_contradiction(text):
    assert len(parse_one(text).inequalities) == text.count("<")


@given(st.lists(st.tuples(st.permutations(range(4)), st.sampled_from("<<=")), min_size=1))
def test_orders_are_refused_just_when_no_ranking_meets_them(relations):
    text = " & ".join(f"{NAMES[i]} {sign} {NAMES[j]}" for (i, j, *_), sign in relations)
    possible = any(
        all(x[i] < x[j] if sign == "<" else x[i] == x[j] for (i, j, *_), sign in relations)
        for x in itertools.product(range(4), repeat=4)
    )
    with contextlib.nullcontext() if possible else pytest.raises(ArgumentError, match="contra"):
        parse_one(text)


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda n: "a < b".ljust(n), MAX_LENGTH),
        (lambda n: "(" * n + "a" + ")" * n + " < b", MAX_NESTING),
        (lambda n: "a < b;" * n, MAX_HYPOTHESES),
        (lambda n: "a < (" + ",".join("b" * n) + ")", MAX_CONSTRAINTS),
    ],
)
def test_sizes_are_limited(make, limit):
    assert parse_hypotheses(make(limit), NAMES)[-1].inequalities.tolist() == [[-1, 1, 0, 0]]
    assert f"than {limit:,}" in refusal(make(limit + 1))[0]


@pytest.mark.parametrize(
    "text", ["-" * 9000 + "a < b", "a" + "*1" * 4900 + "<b", "a" + "+a-a" * 2400 + "<b"], ids=len
)
def test_long_runs_of_operators_need_no_recursion(text):
    assert parse_one(text).inequalities.tolist() == [[-1, 1, 0, 0]]


PIECES = [*"ab<>=&;,()+-*/ '\"[].~e01\n\x00\ud800", "1e99", "<b", "a<", "(a,b)", "٣"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text())
def test_any_text_is_parsed_or_refused_in_a_short_printable_message(text):
    try:
        hypotheses, message = parse_hypotheses(text, NAMES), ""
    except ArgumentError as error:
        hypotheses, message = (), error.message
    assert all(np.isfinite(h.inequalities).all() for h in hypotheses)
    assert len(message) < 500
    assert message.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("text", "names", "argument"),
    [
        (None, NAMES, "hypothesis"),
        (" ", NAMES, "hypothesis"),
        ("a < b", "ab", "names"),
        ("a < b", ["a", "b", "a"], "names"),
        ("a < b", ["a", "b", 3], "names"),
    ],
)
def test_arguments_of_the_wrong_kind_are_named(text, names, argument):
    with pytest.raises(ArgumentError, match=f"^{argument}: "):
        parse_hypotheses(text, names)


def test_improper_priors_refuse_bounds_and_non_contrasts():
    require_contrasts(parse_hypotheses("(a + b + c)/3 > d; .1a + .2b = .3c; a + 1 < b + 1", NAMES))
    require_zero_bounds(parse_hypotheses("a > 2*b > 0", NAMES))
    assert refusal("a < b < c + 1", check=require_zero_bounds)[1] == "b < c + 1"
    assert refusal("a < b < c + 1", check=require_contrasts)[1] == "b < c + 1"
    assert refusal("a < b; c > 0", check=require_contrasts)[1] == "c > 0"
    assert refusal("a < b = c", check=lambda h: refuse_equalities(h, "no"))[1] == "b = c"


def test_the_parser_loads_only_when_it_is_used():
    script = (
        "import sys, evidax.spec.hypotheses.parsing; print({'lark', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
