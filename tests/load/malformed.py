"""Requests that are broken, extreme or inconsistent. Each follows from its number alone."""

import itertools
import math
import random

import numpy as np

from evidax_service.wire import requests
from evidax_service.wire.schema import METHODS, STREAM
from tests.load.studies import random_job

_REALS = (
    *(0, -0.0, 1, -1, 2, 3, 0.5, 1 - 2**-53, 1 + 2**-52, 1e-9, 1e-160, 1e-300, 5e-324, 1e6, 1e15),
    *(2.0**63, 1e160, -1e160, 1.7e308, -1.7e308, math.inf, -math.inf, math.nan),
)
_INTEGERS = (0, 1, -1, 2, 3, 7, 100, 65_536, 2**31 - 1, 2**32 - 1, 2**63 - 1, -(2**63))
_WORDS = (
    *("m1", "m2", "m3", "m4", "m0", "a", "b", "x1", "é", "m1[", "m1[1]", '"m1"', '""', "`", "'"),
    *("<", ">", "=", "==", "<=", "≥", "!=", "=~", "&", "&&", ";", ",", "|", "(", ")", "and"),
    *("+", "-", "−", "*", "/", "^", "0", "1", "2", ".5", "1e308", "1e-320", "1e999999", "9" * 400),
    *("nan", "inf", "٣", "²", " ", "\n", "\0", "\u202e", "😀", "%s", "{0}", "\\"),
)
_COEFFICIENTS = ("0", "1", "2", "0.5", "1e-9", "1e9", "1e-200", "1e200", "1e308", "1e-320")
_NAMES = {"order_test": ("m1", "m2", "m3"), "order_regression": ("a", "b")}


def request_number(number, analyses):
    """What kind of request that is, its method, and its bytes."""
    rng = random.Random(number)
    kind = rng.choice(("bytes", "bytes", "values", "values", "hypothesis"))
    with_hypotheses = [name for name in analyses if name in _NAMES]
    if kind == "hypothesis" and not with_hypotheses:
        kind = "values"
    name = rng.choice(with_hypotheses if kind == "hypothesis" else analyses)
    method = STREAM if rng.random() < 0.1 else METHODS[name]
    message = method.request()
    request = getattr(message, name) if method is STREAM else message
    job = random_job(name, np.random.default_rng(number), rng.randint(1, 4))
    request.MergeFromString(b"".join(requests.encode(job)))
    if kind == "bytes":
        return kind, method, _mutated(message.SerializeToString(), rng)
    if kind == "hypothesis":
        request.hypothesis = _hypothesis(_NAMES[name], rng)
    else:
        for _ in range(rng.randint(1, 4)):
            _spoil(request, rng)
    return kind, method, message.SerializeToString()


def _mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(data) + 1)
        stop = start + rng.choice((0, 1, 1, 1, 8, len(data)))
        repeated = data[start:stop] * 2
        data[start:stop] = rng.choice(
            (b"", b"\xff" * 8, rng.randbytes(1), rng.randbytes(8), repeated)
        )
    return bytes(data)


def _spoil(message, rng):
    field = rng.choice(message.DESCRIPTOR.fields)
    content = getattr(message, field.name)
    if rng.random() < 0.05:
        message.ClearField(field.name)
    elif field.message_type is not None:
        _spoil(content, rng)
    elif not field.is_repeated:
        setattr(message, field.name, _extreme(field, rng))
    elif content and rng.random() < 0.8:
        value, everywhere = _extreme(field, rng), rng.random() < 0.3
        for index in range(len(content)) if everywhere else [rng.randrange(len(content))]:
            content[index] = value
    else:
        content.extend(_extreme(field, rng) for _ in range(rng.choice((1, 1, 1, 2, 2, 3, 300))))


def _extreme(field, rng):
    if field.enum_type is not None:
        return rng.randint(-1, len(field.enum_type.values))
    if field.type == field.TYPE_BOOL:
        return rng.random() < 0.8
    if field.type == field.TYPE_STRING:
        return rng.choice((rng.choice(_WORDS), _hypothesis(_NAMES["order_test"], rng)))
    if field.type == field.TYPE_DOUBLE:
        return rng.choice(_REALS)
    integer = rng.choice(_INTEGERS)
    return integer % 2**32 if field.type == field.TYPE_UINT32 else integer


def _hypothesis(names, rng):
    in_turn = itertools.cycle(rng.sample(names, len(names)))  # or most would be contradictory

    def side(depth=0):
        if depth > 2 or rng.random() < 0.5:
            return next(in_turn) if rng.random() < 0.9 else rng.choice(_COEFFICIENTS)
        form = rng.choice(("{0} + {1}", "{0} - {1}", "({0}, {1})", "{2} * ({0})", "({0}) / {2}"))
        return form.format(side(depth + 1), side(depth + 1), rng.choice(_COEFFICIENTS))

    def chain():
        return side() + "".join(
            f" {rng.choice('<<>>=')} {side()}" for _ in range(rng.choice((1, 1, 2)))
        )

    text = rng.choice((" & ", "; ")).join(chain() for _ in range(rng.choice((1, 1, 1, 3))))
    if rng.random() < 0.4:  # well-formed, though perhaps contradictory or badly scaled
        return text
    cut, times = rng.randrange(len(text)), rng.choice((2, 17, 300, 5000))
    return rng.choice(
        (
            text[:cut] + rng.choice(_WORDS) + text[cut + rng.randint(0, 3) :],
            text[:cut] + rng.choice(_WORDS) * times + text[cut:],
            " ".join(rng.choices(_WORDS, k=rng.randint(0, 12))),
            "(" * times + text + ")" * times,
            rng.choice("&;<+*").join([text] * times),
        )
    )
