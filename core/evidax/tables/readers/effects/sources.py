"""The sources of effects that a table's headers offer, in order of preference."""

from dataclasses import replace

from evidax.tables import naming
from evidax.tables.decision import Source
from evidax.tables.headers import normalise
from evidax.tables.readers.effects.counts import events_of
from evidax.tables.sheet import Sheet

# The measure that a column's name implies. The first two imply none.
_MEASURES = {
    "yi": None,
    "effect": None,
    "g": "d",
    "d": "d",
    "dz": "d",
    "log_or": "log-odds-ratio",
    "fisher_z": "fisher-z",
    "odds_ratio": "log-odds-ratio",
    "other_effect": "other",
    "mean_diff": "raw",
    "other_ratio": "other",
}
_RATIOS = ("odds_ratio", "other_ratio")


def sources_of(head: Sheet) -> tuple[Source, ...]:
    """What is stated comes before what can be computed."""
    computed = {
        Source("t", "d"): bool(head.decision.routes),
        Source("counts", "log-odds-ratio"): events_of(head) is not None,
        Source("r", "fisher-z"): head.has("r") and head.has_any("n", "n1"),
        Source("means", "raw"): head.has("mean1", "mean2", "sd1", "sd2"),
    }
    return (*_stated(head), *(source for source, is_possible in computed.items() if is_possible))


def _stated(head: Sheet) -> list[Source]:
    quantities = [quantity for quantity in _MEASURES if head.has(quantity)]
    quantities = [quantity for quantity in quantities if head.is_chosen(quantity)] or quantities
    if "yi" in quantities and "fisher_z" in quantities[1:] and _key(head, "fisher_z") == "zi":
        quantities.remove("fisher_z")  # metafor's yi/sei
    # A ratio's standard error is its log's, so where the log is there too, it is the log's own.
    owners = [quantity for quantity in quantities if quantity not in _RATIOS] or quantities
    if head.decision.form == "review" and "yi" in owners:
        owners = ["yi"]
    sources = []
    for quantity in quantities:
        source = Source("stated", _MEASURES[quantity], quantity, is_ratio=quantity in _RATIOS)
        se, variance = (_own_errors(head, kind, quantity, owners) for kind in ("se", "variance"))
        sources.append(replace(source, se=se, variance=variance))
    return sources


def _own_errors(head: Sheet, kind: str, quantity: str, owners: list[str]) -> tuple[int, ...]:
    """The columns of that kind that belong to an effect: by their names, or else their places."""
    columns = head.decision.columns.get(kind, ())
    if head.is_chosen(kind):
        return columns if quantity in owners else ()
    named = {index: naming.composed(normalise(head.names[index]))[1] for index in columns}
    if own := tuple(index for index in columns if named[index] == quantity):
        return own
    if quantity not in owners:
        return ()
    if not (plain := tuple(index for index in columns if not named[index])):
        # Tables have d with var_g, and es with var_d.
        return tuple(i for i in columns if not head.has(named[i]) and _suit(named[i], quantity))
    if len(plain) == 1 or (len(owners) == 1 and not head.has("r")):
        return plain
    # CMA repeats "Std Err" after each effect.
    start = head.decision.columns[quantity][-1]
    others = [i for q in (*_MEASURES, "r") for i in head.decision.columns.get(q, ()) if i > start]
    return tuple(index for index in plain if start < index < min(others, default=len(head.names)))


def _suit(first: str, second: str) -> bool:
    measures = {_MEASURES.get(first, first), _MEASURES[second]}
    return len(measures - {None}) < 2


def _key(head: Sheet, quantity: str) -> str:
    return normalise(head.header(quantity))
