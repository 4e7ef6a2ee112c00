import ast
import inspect
import os
import runpy
import subprocess
import sys

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch import nn

from evoact.exporters import export
from evoact.exporters.python import render
from evoact.formula import parse
from evoact.nn import Activation
from tests.reference import PRIMITIVE_FORMULAS, assert_matches, random_formulas

FORMULAS = [*PRIMITIVE_FORMULAS, *random_formulas(100, seed=6)]
# EVOACT_THOROUGH=1 compiles and converts them all, with a C++ compiler. It takes minutes.
THOROUGH = bool(os.environ.get("EVOACT_THOROUGH"))
TRACED = slice(None if THOROUGH else len(PRIMITIVE_FORMULAS) + 12)
X = torch.linspace(-3, 3, 24).reshape(2, 3, 4)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    return [export(text, folder / f"f{n}.py", "Act") for n, text in enumerate(FORMULAS)]


@pytest.fixture(scope="module")
def classes(files):
    return [runpy.run_path(str(file))["Act"] for file in files]


class Each(nn.ModuleList):
    """Many formulas in one graph, each on its own row, since tracing costs most per graph."""

    def forward(self, x):
        return torch.stack([module(x[row]) for row, module in enumerate(self)])


def passes(function, module):
    x = X.expand(len(module), *X.shape).clone().requires_grad_()
    y = function(x)
    return y, torch.autograd.grad(y.sum(), [x, *module.parameters()], materialize_grads=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.float16])
def test_values_and_gradients_match_the_independent_reference(classes, dtype):
    judged = [
        assert_matches(made, parse(text).text, dtype)
        for made, text in zip(classes, FORMULAS, strict=True)
    ]
    assert sum(judged) / len(judged) > 0.8


def test_the_files_run_without_evoact_and_give_what_was_scored(files, tmp_path):
    script = """
import runpy, sys, torch
sys.modules["evoact"] = None
results = []
for file in sys.argv[2:]:
    x = torch.linspace(-3, 3, 24).reshape(2, 3, 4).requires_grad_()
    y = runpy.run_path(file)["Act"](3)(x)
    results.append((y.detach(), *torch.autograd.grad(y.sum(), x)))
torch.save(results, sys.argv[1])
"""
    subprocess.run([sys.executable, "-I", "-c", script, tmp_path / "out", *files], check=True)
    for text, (value, slope) in zip(FORMULAS, torch.load(tmp_path / "out"), strict=True):
        x = X.clone().requires_grad_()
        y = Activation(text, 3)(x)
        expected = y, *torch.autograd.grad(y.sum(), x)
        tame = (expected[0].abs() < 100) & (expected[1].abs() < 100)
        for ours, theirs in zip((value, slope), expected, strict=True):
            torch.testing.assert_close(ours[tame], theirs[tame], rtol=1e-3, atol=1e-4, msg=text)


def test_autocast_changes_nothing(classes):
    each, x = Each(made(3) for made in classes), X.bfloat16().expand(len(classes), *X.shape)
    with torch.autocast("cpu", torch.bfloat16):
        y = each(x)
    torch.testing.assert_close(y, each(x.float()).bfloat16(), equal_nan=True, rtol=0, atol=0)


def test_torch_compile_takes_them_in_one_graph(classes):
    each = Each(made(3) for made in classes[TRACED])
    compiled = torch.compile(each, backend="inductor" if THOROUGH else "aot_eager", fullgraph=True)
    torch.testing.assert_close(passes(compiled, each), passes(each, each), equal_nan=True)


def test_torch_export_keeps_values_and_gradients(classes):
    each = Each(made(3) for made in classes)
    exported = torch.export.export(each, (torch.zeros(len(each), *X.shape),)).module()
    torch.testing.assert_close(passes(exported, each), passes(each, each), equal_nan=True)


@pytest.mark.filterwarnings("ignore")
def test_onnx_runtime_gives_the_same_values(classes):
    runtime = pytest.importorskip("onnxruntime")
    pytest.importorskip("onnxscript")
    each = Each(made(3) for made in classes[TRACED]).eval()
    x = X.expand(len(each), *X.shape).contiguous()
    model = torch.onnx.export(each, (x,), input_names=["x"], verbose=False).model_proto
    (y,) = runtime.InferenceSession(model.SerializeToString()).run(None, {"x": x.numpy()})
    for text, ours, theirs in zip(FORMULAS[TRACED], torch.from_numpy(y), each(x), strict=True):
        tame = theirs.abs() < 100
        torch.testing.assert_close(ours[tame], theirs[tame], rtol=2e-3, atol=1e-4, msg=text)


@pytest.mark.parametrize("channels, axis", [(None, 1), (3, 1), (4, -1), (2, 0)])
def test_state_passes_both_ways_between_an_export_and_an_activation(tmp_path, channels, axis):
    text = "alpha * x + sin(beta2 * x); alpha=0.5"
    exported = runpy.run_path(str(export(text, tmp_path / "act.py")))["Act"](channels, axis, True)
    ours = Activation(text, channels, axis)
    for source, target in ((ours, exported), (exported, ours)):
        for parameter in source.parameters():
            nn.init.normal_(parameter)
        target.load_state_dict(source.state_dict())
        torch.testing.assert_close(exported(X), ours(X))


def test_the_wrong_number_of_channels_is_not_broadcast(tmp_path):
    exported = runpy.run_path(str(export("swish", tmp_path / "act.py")))["Act"](3)
    with pytest.raises(RuntimeError):
        exported(torch.zeros(2, 1, 3))


@given(st.text(st.characters(exclude_categories=()) | st.sampled_from('"\\\n{}')))
@example('""" + __import__("os").abort() + """')
@example('a""""" \\N{ \0 \r')
def test_any_evidence_stays_text(evidence):
    def parts(evidence):
        tree = ast.parse(render(parse("serf"), "Serf", evidence))
        docstring = tree.body[-1].body.pop(0).value.value
        return ast.dump(tree), docstring

    code, docstring = parts(evidence)
    assert code == parts("")[0]
    assert all(line in docstring for line in evidence.strip().split("\n"))


def test_writing_imports_no_torch_and_the_docstring_starts_with_the_formula(tmp_path):
    script = (
        "import sys, evoact; evoact.export('serf', sys.argv[1]); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "serf.py"], check=True)
    serf = runpy.run_path(str(tmp_path / "serf.py"))["Serf"]
    assert inspect.getdoc(serf).startswith("x * erf(softplus(x))\n")
    assert serf()(torch.tensor(1.0)).item() == pytest.approx(0.93672192)
