"""Watches a trainer's processes for trainers.py, through torch's global hooks.

After each step of an optimizer, it appends to a file in $PROBE: the seconds that the process has
run outside imports, and the most edges that a module has taken since the last step.
"""

import importlib._bootstrap as imports
import os
import threading
import time


class Probe:
    def __init__(self) -> None:
        self.start, self.depth, self.edges = time.monotonic(), 0, 0
        self.load = imports._find_and_load

    def load_off_the_clock(self, *given):
        if self.depth or threading.current_thread() is not threading.main_thread():
            return self.load(*given)
        self.depth, began = 1, time.monotonic()
        try:
            module = self.load(*given)
            if self.edges == 0 and "torch" in imports.sys.modules:
                self.hook()
            return module
        finally:
            self.depth, self.start = 0, self.start + time.monotonic() - began

    def hook(self) -> None:
        from torch.nn.modules.module import register_module_forward_pre_hook
        from torch.optim.optimizer import register_optimizer_step_post_hook

        self.edges = -1
        register_module_forward_pre_hook(self.count)
        register_optimizer_step_post_hook(self.record)

    def count(self, module, inputs) -> None:
        graphs = inputs[0] if inputs else None
        if module.training and hasattr(graphs, "keys") and "edge_index" in graphs:
            self.edges = max(self.edges, graphs["edge_index"].shape[1] or -1)

    def record(self, *_) -> None:
        with open(f"{os.environ['PROBE']}/steps-{os.getpid()}", "a") as file:
            print(time.monotonic() - self.start, self.edges, file=file)
        self.edges = -1


imports._find_and_load = Probe().load_off_the_clock
