"""Fits on a DataModule with 2 ranks, however they are started, and records what each was given.

Usage: program_data_module.py DATA FOLDER [NODES BUDGET]

It also resumes from FOLDER/alone.ckpt if that is there.
"""

import json
import sys
from pathlib import Path

from lightning.pytorch.callbacks import ModelCheckpoint
from sample_trainer import Recorder, trainer

import shardeal

OPTIONS = {"max_rows": {"node": 14}, "seed": 2}
EPOCHS = 3


def module(path):
    return shardeal.lightning.DataModule(path, split=(4, 1), **OPTIONS)


def saving(folder):
    callback = ModelCheckpoint(folder, "{step}", save_top_k=-1, every_n_train_steps=1)
    return {"callbacks": callback, "enable_checkpointing": True}


def main(path, folder, nodes=1, budget=None):
    if budget:
        OPTIONS["max_rows"] = {"node": int(budget)}
    job = {"devices": 2 // int(nodes), "num_nodes": int(nodes), "max_epochs": EPOCHS}
    model, resumed, fitter = Recorder(), Recorder(), trainer(**job, **saving(folder))
    fitter.fit(model, module(path))
    if (start := Path(folder, "alone.ckpt")).exists():
        trainer(**job).fit(resumed, module(path), ckpt_path=start)
    seen = [
        list(by_epoch.values()) for by_epoch in (model.trained, model.validated, resumed.trained)
    ]
    Path(folder, f"{fitter.global_rank}.json").write_text(json.dumps(seen))
    fitter.strategy.barrier()


if __name__ == "__main__":
    main(*sys.argv[1:])
