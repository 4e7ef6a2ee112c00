import copy
import pickle

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evoact.formula import CATALOGUE, FormulaError, parse, simplify, values

leaves = st.sampled_from(["x", "x", "beta", "alpha2", "0", "1", "-1", "2.5", "eps", "pi", "1e-20"])
UNARY = [
    "-({})",
    "abs({})",
    "tanh({})",
    "max({}, 0)",
    "min(0, {})",
    "swish({})",
    "({})^2",
    "cos({})",
]
BINARY = ["({}) + ({})", "({}) - ({})", "({}) * ({})", "({}) / ({})", "({})**({})", "max({}, {})"]
texts = st.recursive(
    leaves,
    lambda inner: (
        st.builds(str.format, st.sampled_from(UNARY), inner)
        | st.builds(str.format, st.sampled_from(BINARY), inner, inner)
    ),
    max_leaves=8,
)


def parsed(text):
    try:
        return parse(text)
    except FormulaError as error:
        assert "not a finite number" in str(error)
        return None


@pytest.mark.parametrize(
    ("text", "at_3"),
    [("2*x^2+1", 19), ("-x^2", -9), ("2^x^2", 512), ("2**-x", 0.125), ("x-1-1", 1), ("x/2/3", 0.5)],
)
def test_operators_bind_as_in_python(text, at_3):
    assert values(parse(text), 3.0) == pytest.approx(at_3)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("SERF", "x * erf(softplus(x))"),
        ("serf(x)", "x * erf(softplus(x))"),
        ("Leaky-ReLU", "max(x, 0) + 0.01 * min(x, 0)"),
        ("Swish-1", "x * sigmoid(x)"),
        ("swish; beta=2", "x * sigmoid(beta * x); beta=2"),
        ("X*Sigmoid(Beta*X)  # Swish", "x * sigmoid(beta * x)"),
        ("x \N{MIDDLE DOT} tanh(\N{GREEK SMALL LETTER BETA}*x)", "x * tanh(beta * x)"),
        ("alpha*x+beta; beta = -1, alpha=1/2;", "alpha * x + beta; alpha=0.5; beta=-1"),
    ],
)
def test_spellings_that_people_type(typed, meant):
    assert parse(typed).text == meant


def test_each_catalogue_call_has_its_own_parameters():
    formula = parse("swish(x) + swish(-x) + beta; beta=0")
    assert formula.parameters == {"beta2": 1, "beta3": 1, "beta": 0}


@settings(max_examples=300)
@given(texts)
def test_printed_text_parses_back_to_the_same_graph(text):
    if formula := parsed(text):
        assert parse(formula.text) == formula
        assert pickle.loads(pickle.dumps(formula)) == copy.deepcopy(formula) == formula


@settings(max_examples=300)
@given(texts)
def test_simplifying_keeps_finite_values_and_never_grows(text):
    if formula := parsed(text):
        shorter, x = simplify(formula), np.linspace(-3, 3, 13)
        before, after = values(formula, x), values(shorter, x)
        # Division and powers can turn the sign of a zero, or an infinity on the way, into a number.
        if "/" not in text and "**" not in text:
            np.testing.assert_allclose(after, before, rtol=1e-12)
        assert shorter.root.size <= formula.root.size
        assert simplify(shorter) == shorter


@pytest.mark.parametrize(
    ("text", "shorter"),
    [("x - -tanh(x)", "x + tanh(x)"), ("cos(-x) * 1", "cos(x)"), ("beta3 * x + 0", "beta * x")],
)
def test_simplifying_removes_needless_operations(text, shorter):
    assert simplify(parse(text)).text == shorter


def test_the_graph_shares_a_repeated_part():
    graph = parse("tanh(x) * tanh(x)").graph()
    assert [graph.nodes[node]["label"] for node in nx.topological_sort(graph)] == [
        "x",
        "tanh",
        "mul",
    ]
    assert graph.number_of_edges() == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sigmod(x)", "unknown function 'sigmod'. Did you mean 'sigmoid'?"),
        ("gelo", "Did you mean 'gelu'?"),
        ("-relu", "Write relu(x)"),
        ("swish - 1", "Write swish(x)"),
        ("2x", "Write products with '*'"),
        ("x * sigmoid", "Write sigmoid(x)"),
        ("torch.tanh(x)", "Write just tanh(...)"),
        ("max(x)", "max takes 2 arguments, not 1"),
        ("0,5*x", "Decimals take a point"),
        ("beta*x; betta=2", "Did you mean 'beta'?"),
        ("beta*x; beta=1; beta=2", "two starting values"),
        ("beta*x; beta=x", "unknown name 'x'"),
        ("", "empty formula"),
        ("9**9**9 * x", "not a finite number"),
        ("x + 1e999", "too large"),
        ("x" + " + x" * 6000, "more than 20000 characters"),
        ("x" + "+x" * 5000, "levels of nesting"),
        ("(" * 5000 + "x" + ")" * 5000, "cannot read"),
        ("-" * 5000 + "x", "levels of nesting"),
        ("mish(" * 40 + "x" + ")" * 40, "more than 1000 operations"),
    ],
    ids=lambda value: value[:24],
)
def test_mistakes_and_excess_get_a_clear_message(text, message):
    with pytest.raises(FormulaError) as raised:
        parse(text)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    "template",
    [
        "open({!r}, 'w')",
        "x + __import__('pathlib').path({!r}).touch()",
        "(lambda: open({!r}, 'w'))()",
        "beta*x; beta=open({!r}, 'w')",
        "[open({!r}, 'w') for x in (1,)]",
        "tanh(x=open({!r}, 'w'))",
    ],
)
def test_formula_text_runs_no_code(template, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FormulaError):
        parse(template.format("ran"))
    assert not list(tmp_path.iterdir())


pieces = [*"x()+-*/^;=,.#01e \n\0'[{:<\\", "beta", "max", "where", "relu", "1j", "\ud800", "if"]


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(pieces), max_size=12).map("".join) | st.text(max_size=20))
def test_any_text_gives_a_formula_or_our_own_error(text):
    try:
        formula = parse(text)
    except FormulaError as error:
        assert str(error)
    else:
        assert parse(formula.text) == formula


def test_the_whole_catalogue_parses():
    assert len({parse(name) for name in CATALOGUE}) == len(CATALOGUE) >= 25
