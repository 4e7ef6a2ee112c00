import pytest
from matplotlib.mathtext import MathTextParser

from evoact.formula import CATALOGUE, parse
from evoact.formula.latex import to_latex
from tests.reference import PRIMITIVE_FORMULAS


@pytest.mark.parametrize(
    "text, latex",
    [
        ("x - (x - 1)", r"x - (x - 1)"),
        ("x * -x", r"x\,(-x)"),
        ("x - -2 * x", r"x - (-2\,x)"),
        ("-x**2", "-x^{2}"),
        ("(-x)**2", r"(-x)^{2}"),
        ("(x**2)**3", r"(x^{2})^{3}"),
        ("(x / 2)**2", r"\left(\frac{x}{2}\right)^{2}"),
        ("x * 2 * 3", r"x \cdot 2 \cdot 3"),
        ("2 * (1 / x)", r"2 \cdot \frac{1}{x}"),
        ("abs(x) + 1e-7", r"|x| + 1 \cdot 10^{-7}"),
        ("x + beta12; beta12=0.5", r"x + \beta_{12},\quad \beta_{12} = 0.5"),
    ],
)
def test_the_equation_reads_as_the_formula_computes(text, latex):
    assert to_latex(parse(text)) == f"f(x) = {latex}"


def test_every_primitive_and_known_activation_typesets():
    parser = MathTextParser("path")
    for text in [*PRIMITIVE_FORMULAS, *CATALOGUE]:
        assert parser.parse(f"${to_latex(parse(text))}$").width > 0
