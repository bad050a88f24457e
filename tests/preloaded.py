"""What the server of forked.py does once for all its processes."""

import gc
from importlib import import_module

import torch

from grmp.runs import composing, runner

for name in (
    "grmp.commands.launching",
    "grmp.tasks.text.task",
    "grmp.attacks.grmp.attack",
    "transformers.models.bert.modeling_bert",
):
    import_module(name)
for name in ("tokenization_auto", "modeling_auto"):
    import_module(f"transformers.models.auto.{name}")
torch.optim.Adam([torch.zeros(1)])  # The first optimiser imports torch's compiler.
composing.compose([])

# The figures take longer than a tiny run. Their own tests draw them, and so do the launchers' workers.
runner.draw_run = lambda run: None
gc.freeze()
