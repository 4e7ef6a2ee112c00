import pickle
import subprocess
import sys

import numpy as np
import pytest

from evoact.errors import InputError
from evoact.tasks.data.cache import stored
from evoact.tasks.resolve import load_task
from evoact.tasks.running import run_job
from evoact.tasks.trial import Job


def evaluate(activation, trial):
    return 0


def test_the_default_task_is_small_and_is_prepared_without_torch():
    script = (
        "import sys; from evoact.tasks.resolve import load_task; task = load_task(); task.prepare()"
        "; print(task.name, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"mnist1d", b"False"]
    assert len(pickle.dumps(load_task())) < 2000


def test_mnist1d_has_balanced_classes_and_no_example_in_two_splits():
    data = stored(load_task("mnist1d").source).dataset
    splits = [data.train, data.val, data.test]
    assert [split.x.shape for split in splits] == [(4000, 40), (2000, 40), (10_000, 40)]
    assert np.bincount(np.concatenate([split.y for split in splits])).tolist() == [1600] * 10
    assert len(np.unique(np.concatenate([split.x for split in splits]), axis=0)) == 16_000


def test_the_default_child_tells_a_good_activation_from_none():
    """Greydanus and Kobak report 94% for a convolutional network, and 32% for a linear one."""
    relu, linear = (run_job(load_task(), Job(formula, 0)).score for formula in ("relu", "x"))
    assert relu > 90 > 40 > linear


def test_cifar_has_the_papers_recipe():
    expected = {"network": "resnet20", "steps": 10_000, "batch": 128, "optimizer": "sgd", "lr": 0.1}
    expected |= {"momentum": 0.9, "weight_decay": 1e-4, "augment": True}
    assert load_task("CIFAR-100").settings.items() >= expected.items()


def test_settings_may_be_typed_as_text_in_any_case():
    task = load_task(settings={"Steps": "7", "weight-decay": "1e-3", "network": "MLP_bn"})
    expected = {"steps": 7, "weight_decay": 0.001, "network": "mlp-bn"}
    assert task.settings.items() >= expected.items()


def test_a_task_object_is_returned_as_it_is():
    task = load_task("mnist1d-mlp")
    assert load_task(task, direction="maximize") is task


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("mnist1", {}, "unknown task 'mnist1'. Did you mean 'mnist"),
        (".", {}, "give it as --data"),
        (3, {}, "a task is a name, a file or a function"),
        (None, {"settings": {"stepz": 1}}, "Did you mean 'steps'"),
        (None, {"settings": {"steps": "many"}}, "steps should be"),
        (None, {"settings": {"network": "resnet2"}}, "Did you mean 'resnet20'"),
        (None, {"settings": {"network": "mlp:big"}}, "unknown network"),
        (None, {"settings": {"augment": True}}, "'augment' has no effect"),
        (None, {"settings": {"optimizer": "adagrad", "momentum": 0.5}}, "'momentum' has no effect"),
        (None, {"settings": {"exclude": "head"}}, "no effect without --model"),
        (None, {"target": "label"}, "no effect without --data"),
        (None, {"direction": "minimize"}, "is accuracy"),
        (None, {"data": "nowhere.csv"}, "no such file or folder"),
        (None, {"model": dict, "settings": {"depth": 2}}, "'depth' has no effect on your own"),
        ("mnist1d", {"data": "."}, "makes its own data"),
        (evaluate, {"data": "."}, "'data' has no effect on a function"),
        (evaluate, {"direction": "down"}, "unknown direction"),
        (evaluate, {"settings": {"lr": "fast"}}, "lr should be a positive number"),
        (load_task(), {"settings": {"lr": 1}}, "no effect on a task object"),
    ],
)
def test_a_mistake_or_an_option_without_effect_is_refused(spec, options, message):
    with pytest.raises(InputError, match=message):
        load_task(spec, **options)
