"""A plain sampler under the real Trainer. A loop of our own over another sampler is the oracle."""

import json

import pytest
from sample_graphs import SIZE, ids_of, joined, need

need("lightning")

from lightning.pytorch.callbacks import ModelCheckpoint  # noqa: E402
from sample_trainer import Recorder, trainer  # noqa: E402
from torch.optim.lr_scheduler import OneCycleLR  # noqa: E402

import shardeal  # noqa: E402

BUDGET = {"max_rows": {"node": 17}, "seed": 2}
pytestmark = pytest.mark.filterwarnings("ignore")


def epochs_of(data, count, **options):
    sampler = data.sampler(**options)
    return [ids_of(sampler) for _ in range(count)]


def fit(*loaders, start=None, **options):
    model, fitter = Recorder(), trainer(**options)
    fitter.fit(model, *loaders, ckpt_path=start)
    return model, fitter


def checkpoints(folder, **when):
    callback = ModelCheckpoint(folder, "{step}", save_top_k=-1, **when)
    return {"callbacks": callback, "enable_checkpointing": True}


@pytest.mark.parametrize(("seed", "reload"), [(1, 0), (2, 0), (2, 1)])
def test_epochs_of_different_lengths_are_whole_and_validated(data, seed, reload):
    options = BUDGET | {"seed": seed}
    expected = epochs_of(data, 5, **options)
    assert len(expected[1]) - len(expected[0]) == (-1 if seed == 1 else 1)
    loaders = data.sampler(**options), data.sampler(**options)
    model, _ = fit(*loaders, max_epochs=5, reload_dataloaders_every_n_epochs=reload)
    assert model.trained == dict(enumerate(expected))
    assert [sorted(joined(steps)) for steps in model.validated.values()] == [list(range(SIZE))] * 5


@pytest.mark.parametrize(
    "limits",
    [{}, {"accumulate_grad_batches": 2}, {"limit_train_batches": 0.5}, {"max_steps": 9}],
    ids=str,
)
def test_a_one_cycle_schedule_ends_with_the_fit(data, tmp_path, limits):
    class Cycle(Recorder):
        def configure_optimizers(self):
            sgd, steps = super().configure_optimizers(), self.trainer.estimated_stepping_batches
            self.cycle = OneCycleLR(sgd, 0.1, total_steps=steps)
            return [sgd], [{"scheduler": self.cycle, "interval": "step"}]

        def on_train_epoch_end(self):
            assert self.trainer.estimated_stepping_batches == self.cycle.total_steps

    sampler = data.sampler(**BUDGET)
    assert len({sampler.steps_in_epoch(epoch) for epoch in range(3)}) > 1
    # A first fit, one that goes on with later epochs, and the first one resumed.
    for loader, saving, start in (
        (sampler, checkpoints(tmp_path, every_n_train_steps=2), None),
        (sampler, {}, None),
        (data.sampler(**BUDGET), {}, tmp_path / "step=2.ckpt"),
    ):
        model, fitter = Cycle(), trainer(max_epochs=3, **limits, **saving)
        fitter.fit(model, loader, ckpt_path=start)
        assert model.cycle.total_steps == model.cycle.last_epoch == fitter.global_step


@pytest.mark.parametrize("limit", [3, 0.5])
def test_a_limit_takes_the_start_of_each_epoch(data, limit):
    model, _ = fit(data.sampler(**BUDGET), max_epochs=4, limit_train_batches=limit)
    expected = [
        steps[: 3 if limit == 3 else len(steps) // 2] for steps in epochs_of(data, 4, **BUDGET)
    ]
    assert model.trained == dict(enumerate(expected))


@pytest.mark.parametrize(
    ("options", "limits"),
    [
        (BUDGET, {"max_epochs": 3}),
        ({"batch_size": 8}, {"max_epochs": 3, "limit_train_batches": 3}),
        ({"batch_size": 8}, {"max_epochs": 2, "val_check_interval": 3}),
        ({"batch_size": 8}, {"max_steps": 7}),
        ({"batch_size": 16, "seed": "random"}, {"max_epochs": 2}),
        ({"batch_size": 16, "epochs": 2}, {"max_epochs": 1}),
        ({"batch_size": 16, "epochs": "forever"}, {"max_steps": 6}),
        ({"batch_size": 16, "epochs": "forever"}, {"max_epochs": 3, "limit_train_batches": 3}),
    ],
)
@pytest.mark.parametrize(
    "when",
    [
        {"every_n_train_steps": 1},
        {"save_on_train_epoch_end": True},
        {"save_on_train_epoch_end": False},
    ],
)
def test_any_checkpoint_resumes_with_the_next_step(data, tmp_path, options, limits, when):
    def loaders():
        return data[:30].sampler(**options), data[:2].sampler(batch_size=2)

    whole, _ = fit(*loaders(), **limits, **checkpoints(tmp_path, **when))
    steps = joined(whole.trained.values())
    for path in tmp_path.glob("*.ckpt"):
        done = int(path.stem.partition("=")[2])
        resumed, _ = fit(*loaders(), start=path, **limits)
        assert joined(resumed.trained.values()) == steps[done:], path.name


@pytest.mark.parametrize(("before", "after"), [(4, 16), (16, 4)])
def test_a_resume_with_other_sizes_loses_nothing(data, tmp_path, before, after):
    saving = checkpoints(tmp_path, every_n_train_steps=1)
    whole, _ = fit(data.sampler(batch_size=before), max_epochs=2, **saving)
    for done in (2, len(whole.trained[0]) - 1, len(whole.trained[0])):
        start = tmp_path / f"step={done}.ckpt"
        resumed, _ = fit(data.sampler(batch_size=after), start=start, max_epochs=2)
        rest = joined(joined(whole.trained.values())[done:])
        assert joined(joined(resumed.trained.values())) == rest, done


def test_a_resume_on_other_data_is_refused_at_the_end_of_an_epoch_too(data, tmp_path):
    fit(data[:8].sampler(batch_size=4), max_epochs=1, **checkpoints(tmp_path))
    resume = {"start": tmp_path / "step=2.ckpt", "max_epochs": 2}
    with pytest.raises(shardeal.StateError, match=r"another split.*only the weights"):
        fit(data[8:16].sampler(batch_size=4), **resume)
    other = data[8:16].sampler(batch_size=4)
    resumed, _ = fit(other, reload_dataloaders_every_n_epochs=1, **resume)
    assert sorted(joined(resumed.trained[1])) == list(range(8, 16))


def test_a_fit_that_max_steps_ended_goes_on_where_it_was(data, tmp_path):
    fit(data.sampler(batch_size=16), max_steps=6)[1].save_checkpoint(tmp_path / "end.ckpt")
    resumed, _ = fit(data.sampler(batch_size=16), start=tmp_path / "end.ckpt", max_steps=14)
    assert joined(resumed.trained.values()) == joined(epochs_of(data, 4, batch_size=16))[6:14]


def test_a_look_at_a_batch_costs_no_epoch_and_a_loaded_state_stays(data):
    expected = epochs_of(data, 4, batch_size=16)
    sampler = data.sampler(batch_size=16)
    next(iter(sampler))
    assert fit(sampler, max_epochs=1)[0].trained == {0: expected[0]}
    sampler.seek(2, 1)
    assert fit(sampler, max_epochs=2)[0].trained == {0: expected[2][1:], 1: expected[3]}


def test_overfitting_repeats_its_batches(data):
    model, _ = fit(data.sampler(batch_size=8), max_epochs=3, overfit_batches=2)
    assert list(model.trained.values()) == [epochs_of(data, 1, batch_size=8)[0][:2]] * 3


def test_of_two_samplers_the_longer_one_makes_the_epoch(data):
    class Pairs(Recorder):
        def training_step(self, batch, number):
            return super().training_step(batch[0], number)

    model = Pairs()
    trainer(max_epochs=3).fit(model, [data.sampler(**BUDGET), data.sampler(batch_size=16)])
    assert model.trained == dict(enumerate(epochs_of(data, 3, **BUDGET)))


def test_after_a_fit_validation_and_prediction_see_every_sample(data):
    valid = data.sampler(**BUDGET)
    model, fitter = fit(data.sampler(batch_size=16), valid, max_epochs=2)
    model.predict_step = lambda batch, *_: batch.ids.tolist()
    for _ in range(3):
        model.validated.clear()
        fitter.validate(model, valid, verbose=False)
        assert sorted(joined(joined(model.validated.values()))) == list(range(SIZE))
        assert sorted(joined(fitter.predict(model, valid))) == list(range(SIZE))


def test_the_package_pytorch_lightning_has_whole_epochs_too(data):
    other = pytest.importorskip("pytorch_lightning")

    class Model(other.LightningModule):
        training_step = Recorder.training_step
        configure_optimizers = Recorder.configure_optimizers

    model = Model()
    model.weight, model.trained = Recorder().weight, {}
    fitter = other.Trainer(accelerator="cpu", max_epochs=2, barebones=True)
    fitter.fit(model, data.sampler(**BUDGET))
    assert model.trained == dict(enumerate(epochs_of(data, 2, **BUDGET)))


def test_a_trainer_without_our_callback_is_refused(data):
    fitter = trainer(max_epochs=2)
    fitter.callbacks = []
    with pytest.raises(RuntimeError, match="without the callback Shardeal"):
        fitter.fit(Recorder(), data.sampler(**BUDGET))


@pytest.mark.parametrize("member", ["length", "batches"])
def test_a_lightning_without_a_private_member_is_refused(data, member):
    model = Recorder()
    model.on_train_start = lambda: delattr(model.trainer.fit_loop._data_fetcher, member)
    with pytest.raises(RuntimeError, match=f"version of lightning, which has no .*{member}"):
        trainer(max_epochs=2).fit(model, data.sampler(**BUDGET))


def test_set_epoch_by_hand_chooses_the_epoch(data):
    expected, sampler = epochs_of(data, 3, batch_size=16), data.sampler(batch_size=16)
    for epoch in (2, 0, 0, 1):
        sampler.sampler.set_epoch(epoch)
        assert ids_of(sampler) == expected[epoch]


def test_processes_that_the_trainer_starts_take_their_shares(
    launch, script, graph_file, data, tmp_path
):
    text = """
import json, sys, shardeal
from sample_trainer import Recorder, trainer
sampler = shardeal.open(sys.argv[1]).sampler(batch_size=4)
model, fitter = Recorder(), trainer(devices=2, strategy="ddp", max_epochs=2)
fitter.fit(model, sampler)
with open(f"{sys.argv[2]}/{fitter.global_rank}.json", "w") as file:
    json.dump(list(model.trained.values()), file)
fitter.strategy.barrier()
"""
    launch(*script(text), graph_file, tmp_path, timeout=180)
    for rank in range(2):
        expected = epochs_of(data, 2, batch_size=4, as_rank=f"{rank}/2")
        assert json.loads((tmp_path / f"{rank}.json").read_text()) == expected


@pytest.mark.skipif(
    not shardeal._core.mpi_library().startswith("Open MPI"), reason="needs Open MPI"
)
def test_a_notebook_that_has_looked_at_the_data_forks_its_trainer(
    launch, script, graph_file, data, tmp_path
):
    text = """
import json, sys, shardeal
from sample_trainer import Recorder, trainer
data = shardeal.open(sys.argv[1])
seen = data[3]["x"].tolist()
data.statistics(threads=2)
next(data.sampler(batch_size=40, threads=2))

class Model(Recorder):
    def train_dataloader(self):
        assert data[3]["x"].tolist() == seen and data[::2].statistics(threads=2)
        return data.sampler(batch_size=4, threads=2)

    def on_fit_end(self):
        with data.results(f"{sys.argv[2]}/y.h5") as results:
            for batch in data.sampler(batch_size=4):
                results.put(batch, y=batch["y"])
        with open(f"{sys.argv[2]}/{self.global_rank}.json", "w") as file:
            json.dump(list(self.trained.values()), file)

trainer(devices=2, strategy="ddp_notebook", max_epochs=2).fit(Model())
ids = range(len(data))
assert (shardeal.open(f"{sys.argv[2]}/y.h5").fetch(ids)["y"] == data.fetch(ids)["y"]).all()
"""
    with_daemon = {"OMPI_MCA_ess_singleton_isolated": 0}
    launch(*script(text), graph_file, tmp_path, env=with_daemon, timeout=180)
    for rank in range(2):
        expected = epochs_of(data, 2, batch_size=4, as_rank=f"{rank}/2")
        assert json.loads((tmp_path / f"{rank}.json").read_text()) == expected
