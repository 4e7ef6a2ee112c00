import numpy as np
import pytest

from evoact.errors import InputError
from evoact.exporters import export


def test_latex_keeps_evidence_in_comments(tmp_path):
    text = export("swish", tmp_path / "f.tex", evidence="a\r\\input{b}^^M\\input{c}").read_text()
    assert "^^" not in text
    assert [line for line in text.splitlines() if not line.startswith("%")] == [
        r"\begin{equation}",
        r"  f(x) = x\,\sigma(\beta\,x),\quad \beta = 1",
        r"\end{equation}",
        r"$\sigma$ is the logistic sigmoid.",
        "The parameters are trained, starting from the values shown.",
    ]


def test_an_onnx_file_is_valid_and_takes_any_length(tmp_path):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    pytest.importorskip("onnxscript")
    path = export("serf(beta * x) + log1p(0 * x); beta=2", tmp_path / "f.onnx", evidence="It won.")
    model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    assert "It won." in model.doc_string
    assert b"site-packages" not in path.read_bytes()
    (y,) = runtime.InferenceSession(path).run(None, {"x": np.float32([0.5, -1.19306 / 2])})
    np.testing.assert_allclose(y, [0.93672192, -0.348437], atol=1e-6)


def test_an_operator_that_onnx_cannot_hold_is_refused_by_name(tmp_path):
    pytest.importorskip("onnxscript")
    with pytest.raises(InputError, match="ONNX has no erfc"):
        export("log(erfc(x))", tmp_path / "f.onnx")
    assert not list(tmp_path.iterdir())
