"""The plain path: a network, a task and batches, put together with no speed trick."""

import torch

from harness.adapters.implementation import Implementation
from harness.data.dataset import Dataset
from harness.errors import InputError
from harness.training.architecture import plan_blocks
from harness.training.batches import Batches
from harness.training.loop import Trainer
from harness.training.masks import Masks
from harness.training.model import Network
from harness.training.module_layer import ModuleLayer
from harness.training.settings import Settings, metric_in_force
from harness.training.task import MultiLabelTask, Task


def plain_trainer(
    impl: Implementation,
    dataset: Dataset,
    settings: Settings,
    seed: int,
    dtype: torch.dtype = torch.float32,
    device: str = "cpu",
) -> Trainer:
    if settings.operator.is_quadratic and dataset.graphs is not None:
        raise InputError("global attention would mix the graphs of a batch; it takes one graph")
    metric = metric_in_force(settings.metric, dataset.suitable_metric)
    dataset = dataset.for_fitting(seed)
    task = MultiLabelTask(metric) if dataset.is_multi_label else Task(metric)
    task.require_scorable(dataset.labels[dataset.split(0).val], "validation")
    plans = plan_blocks(settings, dataset.features.shape[1], dataset.num_classes)
    network = Network(impl, settings, plans, Masks(seed, dtype, device))
    for layer in network.find(ModuleLayer):
        layer.prepare_for(dataset, gives_logits=layer is network.blocks[-1].layer)
    return Trainer(network, task, Batches(dataset, plans, settings, dtype, device), settings)
