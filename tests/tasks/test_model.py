import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from evoact.errors import InputError
from evoact.tasks.resolve import load_task
from evoact.tasks.running import run_job
from evoact.tasks.trial import Job


class Functional(nn.Module):
    def __init__(self, shape, outputs, activation="her own option"):
        super().__init__()
        assert activation == "her own option"
        self.first, self.last = nn.Linear(shape[0], 64), nn.Linear(64, outputs)

    def forward(self, x):
        return self.last(functional.relu(self.first(x)))


def stack(activation):
    return nn.Sequential(nn.Linear(40, 64), activation(), nn.Linear(64, 10))


def outcome(model, formula="relu", **settings):
    return run_job(load_task(model=model, settings={"steps": 30, **settings}), Job(formula, 0))


@pytest.mark.parametrize("model", [Functional, lambda: stack(nn.ReLU), stack])
def test_her_model_trains_with_the_formula_as_if_she_had_written_it_in(model):
    def written(activation):
        activation()(torch.zeros(1))
        return stack(nn.Tanh)

    swapped = outcome(model, "tanh(x)").score
    assert swapped == pytest.approx(outcome(written).score, abs=0.11)
    assert swapped != outcome(model, "relu").score


def test_one_logit_is_enough_for_two_classes(tmp_path):
    x = np.r_[1:2:50j, -2:-1:50j]
    np.savez(tmp_path / "signs.npz", x=x, y=x > 0)

    def trained(*last):
        task = load_task(
            data=tmp_path / "signs.npz",
            model=lambda: nn.Sequential(nn.Linear(1, 8), nn.ReLU(), nn.Linear(8, 1), *last),
            settings={"steps": 30, "lr": 0.05},
        )
        return run_job(task, Job("relu", 0))

    assert trained().score == 100
    assert "Remove its last sigmoid" in trained(nn.Sigmoid()).message


def test_an_excluded_site_keeps_its_activation():
    def build():
        return nn.Sequential(stack(nn.Tanh), nn.ReLU(), nn.Linear(10, 10))

    assert outcome(build, exclude="Tanh").score == outcome(build, include="1").score
    assert outcome(build, exclude="Tanh").score != outcome(build).score


def test_the_task_changes_with_the_models_code():
    def task(width):
        return load_task(model=lambda: nn.Linear(40, width)).prepare()

    assert task(1) == task(1) != task(2)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda: None, "End it with `return model`"),
        (lambda: nn.Sequential(stack(nn.ReLU), nn.Softmax(1)), "Remove its last softmax"),
        (lambda: nn.Linear(40, 10), "no hidden activation"),
        (lambda activation: nn.Linear(40, 10), "never ran the activation"),
        (
            lambda: nn.Linear(784, 10),
            "cannot take a batch of this data, torch.float32 of shape (2, 40)",
        ),
        (lambda: nn.Sequential(stack(nn.ReLU), nn.Linear(10, 3)), "returned the shape"),
    ],
)
def test_a_model_that_does_not_fit_is_explained(model, message):
    assert message in outcome(model).message


def test_weights_never_carry_over_from_one_trial_to_the_next():
    shared = nn.Linear(40, 40)

    def build():
        return nn.Sequential(shared, stack(nn.ReLU))

    assert outcome(build).status == "ok"
    assert "an earlier trial has trained" in outcome(build).message


def test_a_frozen_part_may_be_shared_by_all_trials():
    frozen = nn.Linear(40, 40).requires_grad_(False)

    def build():
        return nn.Sequential(frozen, stack(nn.ReLU))

    assert outcome(build).score == outcome(build).score > 0


@pytest.mark.parametrize(
    ("model", "message"),
    [(nn.Linear(2, 2), "not the model itself"), (lambda depth: None, "needs the argument 'depth'")],
)
def test_what_cannot_build_a_model_is_refused_before_any_training(model, message):
    with pytest.raises(InputError, match=message):
        load_task(model=model)
