"""Work out the two sides of each comparison in a hypothesis, in exact arithmetic.

Fractions keep `0.1*a + 0.2*a > 0.3*a` from turning into `a > 0` by a rounding error.
"""

import difflib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

from evidax.spec.hypotheses.syntax import Place, shortened, spelling, syntax_tree

MAX_HYPOTHESES = 32
MAX_CONSTRAINTS = 256
MAX_DIGITS = 100  # of a number, and of each part of a fraction that arithmetic gives
_TOO_MANY_DIGITS = f"numbers are limited to {MAX_DIGITS} digits, counting those of a power of ten"
_LARGEST = 10**MAX_DIGITS
_NAMES_LISTED = 8

# A linear expression: each name's coefficient, and the constant under None.
Terms = dict[str | None, Fraction]
Node = Any  # a lark tree
Relation = Literal[">", ">=", "="]
_RELATIONS: dict[str, Relation] = {"<": ">", ">": ">", "=": "=", "==": "="}  # the rest allow ties


@dataclass(frozen=True)
class Comparison:
    """Each expression in `larger` stands in the relation to each one in `smaller`."""

    larger: list[Terms]
    smaller: list[Terms]
    relation: Relation
    place: Place


class Reader:
    """Reads one text. With `names` of None, any name passes."""

    def __init__(self, text: str, names: Sequence[str] | None) -> None:
        self._text = text
        self._names = None if names is None else dict.fromkeys(names)
        self.mentioned: dict[str, None] = {}  # an ordered set

    def hypotheses(self) -> list[tuple[Place, list[Comparison]]]:
        nodes: list[Node] = syntax_tree(self._text).children
        if len(nodes) > MAX_HYPOTHESES:
            place = self._place(nodes[MAX_HYPOTHESES])
            raise place.error(f"there are more than {MAX_HYPOTHESES} hypotheses")
        return [(self._place(node), list(self._comparisons(node))) for node in nodes]

    def _comparisons(self, hypothesis: Node) -> Iterator[Comparison]:
        constraints = 0
        for chain in hypothesis.children:
            sides = itertools.pairwise((node, self._list(node)) for node in chain.children[::2])
            for ((first, left), (last, right)), relation in zip(
                sides, chain.children[1::2], strict=True
            ):
                place = Place(self._text, first.meta.start_pos, last.meta.end_pos)
                if (constraints := constraints + len(left) * len(right)) > MAX_CONSTRAINTS:
                    raise place.error(f"the hypothesis has more than {MAX_CONSTRAINTS} constraints")
                larger, smaller = (right, left) if relation[0] in "<≤" else (left, right)
                yield Comparison(larger, smaller, _RELATIONS.get(relation, ">="), place)

    def _list(self, node: Node) -> list[Terms]:
        if node.data != "bracket" or self._is_label(node):
            return [self._terms(node)]
        return [terms for child in node.children for terms in self._list(child)]

    def _terms(self, node: Node) -> Terms:
        if self._is_label(node):
            return self._variable(self._place(node).text)
        match node.data, node.children:
            case "name", [token]:
                return self._variable(self._resolve(token, self._place(node)))
            case "number", [token]:
                return {None: self._number(node, token)}
            case "bracket", [inner]:
                return self._terms(inner)
            case "signed", [*signs, inner]:
                minuses = sum(sign != "+" for sign in signs)
                return self._scaled(node, self._terms(inner), Fraction((-1) ** minuses))
            case "multiple", [number, inner]:
                return self._product(node, [("*", number), ("*", inner)])
            case "product", [first, *rest]:
                return self._product(node, [("*", first), *zip(rest[::2], rest[1::2], strict=True)])
            case "sum", [first, *rest]:
                return self._sum(node, [("+", first), *zip(rest[::2], rest[1::2], strict=True)])
        raise self._place(node).error("a list must be a whole side, as in a > (b + 1, c + 1)")

    def _sum(self, node: Node, parts: list[tuple[str, Node]]) -> Terms:
        total: Terms = {}
        for sign, part in parts:
            for name, value in self._terms(part).items():
                change = value if sign == "+" else -value
                total[name] = self._limited(node, total.get(name, 0) + change)
        return total

    def _product(self, node: Node, parts: list[tuple[str, Node]]) -> Terms:
        factor, variable = Fraction(1), None
        for operator, part in parts:
            terms = self._terms(part)
            if terms.keys() != {None}:
                if variable is not None or operator == "/":
                    raise self._place(node).error("constraints must be linear in the names")
                variable = terms
            elif operator == "*":
                factor = self._limited(node, factor * terms[None])
            elif terms[None]:
                factor = self._limited(node, factor / terms[None])
            else:
                raise self._place(part).error("this divides by zero")
        return self._scaled(node, variable or {None: Fraction(1)}, factor)

    def _scaled(self, node: Node, terms: Terms, factor: Fraction) -> Terms:
        return {name: self._limited(node, value * factor) for name, value in terms.items()}

    def _number(self, node: Node, token: str) -> Fraction:
        exponent = token.lower().partition("e")[2]
        if len(token) > MAX_DIGITS or abs(int(exponent or 0)) > MAX_DIGITS:
            raise self._place(node).error(_TOO_MANY_DIGITS)
        return self._limited(node, Fraction(token))

    def _limited(self, node: Node, value: Fraction) -> Fraction:
        if max(abs(value.numerator), value.denominator) > _LARGEST:
            raise self._place(node).error(_TOO_MANY_DIGITS)
        return value

    def _is_label(self, node: Node) -> bool:
        """Whether this is a name that only looks like arithmetic: `10mg`, `(Intercept)`."""
        names = self._names or ()
        return node.data in ("multiple", "bracket") and self._place(node).text in names

    def _variable(self, name: str) -> Terms:
        self.mentioned[name] = None
        return {name: Fraction(1)}

    def _resolve(self, token: Node, place: Place) -> str:
        name = str(token)
        if token.type == "QUOTED":
            name = name[1:-1]
        elif name not in (self._names or ()):
            name = "".join(name.split())  # the spaces in `beta[0, 1]`
        if self._names is None or name in self._names:
            return name
        advice = advice_on(name, list(self._names))
        raise place.error(f"unknown name {shortened(name)!r}; {advice}")

    def _place(self, node: Node) -> Place:
        return Place(self._text, node.meta.start_pos, node.meta.end_pos)


def advice_on(unknown: str, names: list[str]) -> str:
    """The likeliest name that was meant, and the first few that there are."""
    folded = {shortened(name).casefold(): name for name in names}
    wanted = shortened(unknown).casefold()
    close = difflib.get_close_matches(wanted, folded, 1) or [n for n in folded if wanted in n]
    listed = [shortened(spelling(name)) for name in names[:_NAMES_LISTED]]
    known = ", ".join(listed + ["..."] * (len(names) > _NAMES_LISTED)) or "none"
    if not close:
        return f"the names are {known}"
    return f"did you mean {shortened(spelling(folded[close[0]]))}? The names are {known}"
