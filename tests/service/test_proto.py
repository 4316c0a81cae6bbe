"""The proto, the clients and the known answers all follow the analyses' descriptions."""

import inspect
import subprocess
import sys
from dataclasses import fields
from typing import Literal, get_args, get_origin, get_type_hints

import pytest

import evidax
from evidax import analyses
from evidax.analyses.sensitivity.spec import sensitivity
from evidax_service import Client
from evidax_service.wire.schema import METHODS
from tests.load.studies import MAKERS

COMMON = {"method", "problems", "remarks"}


def names(message):
    return set(message.DESCRIPTOR.fields_by_name)


@pytest.mark.parametrize("name", analyses.DESCRIBED)
def test_messages_have_the_fields_of_the_description(name):
    analysis, method = analyses.load(name), METHODS[name]
    group = {"group"} if analysis.pools else set()
    options = {field.name for field in fields(analysis.options)}
    assert names(method.request) == {c.name for c in analysis.columns} | options | group
    assert names(method.response) == set(analysis.result.outputs()) | COMMON | group

    described = method.request.DESCRIPTOR.fields_by_name
    for column in analysis.columns:
        assert (described[column.name].message_type is not None) == (column.axes > 0)
    for option, hint in get_type_hints(analysis.options).items():
        field = described[option]
        assert field.is_repeated or field.enum_type or field.has_presence, "omitted would be zero"
        literal = next((h for h in (hint, *get_args(hint)) if get_origin(h) is Literal), None)
        if literal:
            values = [value.name for value in field.enum_type.values[1:]]
            for value, word in zip(values, get_args(literal), strict=True):
                assert value.endswith(word.upper().replace("-", "_"))


def test_sensitivity_messages_have_the_fields_of_the_description():
    method = METHODS["sensitivity"]
    own = {field.name for field in fields(sensitivity.SensitivityOptions)} - {"analysis", "base"}
    assert names(method.request) == own | set(sensitivity.BASES)
    pooled = sensitivity.of(analyses.load("meta_ttest")).result
    assert names(method.response) == set(pooled.outputs()) | COMMON | {"group"}


@pytest.mark.parametrize("name", analyses.ANALYSES)
def test_every_analysis_has_every_way_in(name):
    with Client() as client:
        assert inspect.signature(getattr(client, name)) == inspect.signature(getattr(evidax, name))
    assert callable(getattr(evidax.kernels, name))
    assert name in METHODS
    assert {answer.job.analysis.name for answer in analyses.known_answers(name)} == {name}
    assert name in MAKERS


def test_sensitivity_takes_every_analysis_that_has_a_gradient_in_the_scale():
    scaled = {name for name in analyses.DESCRIBED if sensitivity.bayes_factors(analyses.load(name))}
    assert scaled == set(sensitivity.BASES)


def test_the_clients_and_the_help_load_no_jax():
    code = (
        "import sys, evidax, evidax_service as s; s.Client(); s.AsyncClient; evidax.Cauchy()\n"
        "from evidax_service.cli.app import build; build(['ttest']); build(['serve'])\n"
        "assert 'jax' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
