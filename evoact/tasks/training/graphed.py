"""How a network takes a step on CUDA: augmentation, both passes and the update as one graph."""

import gc
import warnings
from functools import cache

import torch
from torch import Tensor, nn

from evoact.tasks.data.dataset import Dataset
from evoact.tasks.recipe import Recipe
from evoact.tasks.training.batches import Batches
from evoact.tasks.training.learner import AutogradLearner

_WARM_UP = 3  # ordinary steps, in which kernels compile and the optimiser makes its state
_STATIC = ("torch.nn.modules.", "evoact.nn.", "evoact.tasks.networks.")


def can_record(model: nn.Module, recipe: Recipe) -> bool:
    """A graph repeats one step's kernels, and would silently freeze any choice made in Python.

    So only layers that are known to make none are recorded. Adagrad reads its count on the host.
    """
    return recipe.optimizer != "adagrad" and all(
        type(module).__module__.startswith(_STATIC)
        and not (module._forward_hooks or module._forward_pre_hooks)
        for module in model.modules()
    )


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """One for the process, since cuBLAS keeps a workspace for every stream that it has seen."""
    return torch.cuda.Stream(device)


class GraphLearner(AutogradLearner):
    def __init__(
        self, model: nn.Module, dataset: Dataset, recipe: Recipe, batches: Batches
    ) -> None:
        super().__init__(model, dataset, recipe, batches)
        self._lr = torch.zeros((), device=batches.x.device)
        self._stream = _side_stream(batches.x.device)
        self._graph: torch.cuda.CUDAGraph | None = None
        self._steps = 0

    def step(self, lr: float | Tensor) -> None:
        self._lr.fill_(lr)
        self._steps += 1
        if self._steps == _WARM_UP + 1:
            self._graph = self._record()
        if self._graph is not None:
            self._graph.replay()
            return
        # Warming up on the stream that records gives it its own library workspaces.
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            super().step(self._lr)
        torch.cuda.current_stream().wait_stream(self._stream)

    def _record(self) -> torch.cuda.CUDAGraph | None:
        """Recording runs nothing, so training goes on from the same state if it fails."""
        graph, collecting = torch.cuda.CUDAGraph(), gc.isenabled()
        # Collecting an earlier child's graph or kernels would call CUDA, and spoil the recording.
        gc.disable()
        try:
            with torch.cuda.stream(self._stream), torch.cuda.graph(graph, stream=self._stream):
                super().step(self._lr)
        except torch.cuda.OutOfMemoryError:
            raise
        except RuntimeError as error:
            warnings.warn(f"The step runs without a CUDA graph: {error}", stacklevel=1)
            return None
        finally:
            if collecting:
                gc.enable()
        return graph
