"""The DataModule under the real Trainer."""

import json
import pickle
import sys

import numpy as np
import pytest
from sample_graphs import SIZE, ids_of, joined, need

need("lightning", "mpi4py")

import program_data_module  # noqa: E402
from program_data_module import EPOCHS, OPTIONS  # noqa: E402
from sample_trainer import Recorder, trainer  # noqa: E402

import shardeal  # noqa: E402
from shardeal.lightning import DataModule  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")
TORCHRUN = "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"


def fit(module, start=None, **options):
    model = Recorder()
    trainer(**options).fit(model, module, ckpt_path=start)
    return model


def samples(*ranks):
    """Of all their epochs and steps."""
    return sorted(joined(joined(joined(ranks))))


@pytest.mark.parametrize("launcher", ["lightning", "mpirun", "torchrun"])
def test_two_ranks_take_their_shares_and_resume_with_one(
    launch, launcher, graph_file, data, tmp_path
):
    saving = program_data_module.saving(tmp_path / "alone")
    alone = fit(program_data_module.module(graph_file), max_epochs=1, **saving).trained[0]
    (tmp_path / "alone" / "step=3.ckpt").rename(tmp_path / "alone.ckpt")
    words = sys.executable, *TORCHRUN * (launcher == "torchrun"), program_data_module.__file__
    launch(*words, graph_file, tmp_path, ranks=2 * (launcher == "mpirun"), timeout=240)
    records = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2))
    trained, validated, resumed = zip(*records, strict=True)

    train, valid = data.split(4, 1)
    for rank in range(2):
        sampler = train.sampler(**OPTIONS, as_rank=f"{rank}/2")
        assert trained[rank] == [ids_of(sampler) for _ in range(EPOCHS)]
    assert len(trained[0][0]) < len(trained[0][1]) > len(trained[0][2])
    by_epoch = [samples(epoch) for epoch in zip(*validated, strict=True)]
    assert by_epoch == [sorted(valid.ids)] * EPOCHS

    everything = sorted(train.ids.tolist() * EPOCHS)
    assert samples([alone[:3]], *resumed) == everything
    length = len(trained[0][0])
    for done in (1, length - 1, length, length + 1):
        before = [[joined(epochs)[:done]] for epochs in trained]
        after = fit(
            program_data_module.module(graph_file),
            tmp_path / f"step={done}.ckpt",
            max_epochs=EPOCHS,
        )
        assert samples(*before, after.trained.values()) == everything, done
        assert samples([after.validated[EPOCHS - 1]]) == sorted(valid.ids)


def test_evaluation_sees_each_sample_once_whatever_training_does(graph_file, data):
    options = {"batch_size": 4, "replace": True, "draws": 10, "tail": "drop", "fields": "x"}
    module = DataModule(
        graph_file, lambda: data[:7], [graph_file], evaluation={"global_batch": 5}, **options
    )
    model, fitter = Recorder(), trainer(max_epochs=2)
    fitter.fit(model, module)
    assert model.trained[0] == ids_of(data.sampler(**options))
    assert (
        list(model.validated.values())
        == [ids_of(data[:7].sampler(batch_size=5, shuffle=False))] * 2
    )
    tested = []
    model.test_step = lambda batch, *_: tested.extend(batch.ids)
    model.predict_step = lambda batch, *_: batch.ids.tolist()
    for _ in range(2):
        fitter.test(model, module, verbose=False)
        assert joined(fitter.predict(model, module)) == list(range(SIZE))
    assert tested == list(range(SIZE)) * 2


@pytest.mark.parametrize("step", [1, -1])
def test_evaluation_may_swap_a_padded_budget_and_a_batch_size(data, step):
    training, evaluation = [{"max_padded_rows": {"node": 99}}, {"batch_size": 8}][::step]
    loader = DataModule(data, data, evaluation=evaluation, **training).val_dataloader()
    assert ids_of(loader) == ids_of(data.sampler(shuffle=False, **evaluation))


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 4, "shuffle": "block", "block": 2, "window": 8},
        {"batch_size": 4, "shuffle": "local", "tail": "pad", "copies": 1},
        {"schedule": [2, 4], "repeat": [2], "epochs": 1},
        {"schedule": iter([2, 4]), "evaluation": {"batch_size": 3}},
        {"max_rows": {"node": 6}, "skip_oversized": True, "evaluation": {"batch_size": 3}},
    ],
)
def test_any_options_for_training_leave_a_whole_validation(graph_file, options):
    model = fit(DataModule(graph_file, graph_file, **options), max_epochs=1)
    assert model.trained and joined(model.validated[0]) == list(range(SIZE))


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 4, "pad": "token", "regroup": 20, "state": "absent", "save_every": 60},
        {"max_rows": {"token": 80}, "regroup": 20, "evaluation": {"batch_size": 8}},
        {"batch_size": 4, "crop": {"token": 3}},
    ],
)
def test_validation_is_in_order_and_cropped_at_the_start(options):
    counts = np.arange(40) % 9 + 5
    arrays = {"place": np.concatenate([np.arange(count) for count in counts])}
    data = shardeal.from_arrays(arrays, levels={"place": "token"}, counts={"token": counts})
    batches = list(DataModule(data, data, **options).val_dataloader())
    assert joined(ids_of(batches)) == list(range(40))
    if "crop" in options:
        assert all(batch["place"].tolist() == [0, 1, 2] * 4 for batch in batches)


def test_it_opens_late_needs_no_validation_and_can_go_to_a_spawned_process(graph_file):
    DataModule("absent.h5", batch_size=4)
    module = DataModule(graph_file, batch_size=16)
    first = fit(module, max_epochs=2)
    assert not first.validated
    module.trainer = None
    assert fit(pickle.loads(pickle.dumps(module)), max_epochs=2).trained == first.trained


def test_what_does_not_fit_is_named(graph_file, monkeypatch):
    with pytest.raises(shardeal.ArgumentError, match="both split and valid"):
        DataModule(graph_file, graph_file, split=(9, 1))
    with pytest.raises(shardeal.ArgumentError, match="no test data"):
        DataModule(graph_file, batch_size=4).test_dataloader()
    with pytest.raises(TypeError, match="train must return a Dataset, not a list"):
        DataModule(list, batch_size=4).train_dataloader()
    module = DataModule(graph_file, batch_size=4)
    module.trainer = trainer()
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(shardeal.MismatchError, match=r"rank 1 of 2, but .* rank 0 of 1"):
        module.train_dataloader()
