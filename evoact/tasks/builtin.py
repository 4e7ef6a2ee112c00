"""The tasks that have a name."""

from evoact.tasks.child import ChildTask
from evoact.tasks.data.mnist1d import Mnist1d
from evoact.tasks.recipe import Recipe

_RECIPES = {
    "mnist1d": (Mnist1d(), Recipe(network="conv1d", steps=600, batch=64, lr=0.01)),
    "mnist1d-mlp": (Mnist1d(), Recipe(network="mlp", steps=600, batch=128, lr=0.01)),
}

TASKS = {
    name: ChildTask(name, source, "classification", recipe)
    for name, (source, recipe) in _RECIPES.items()
}
