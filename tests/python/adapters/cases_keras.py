"""What `fit` trains on. test_jax.py runs these under each of Keras's backends."""

import keras
import numpy as np
import pytest
from sample_graphs import ids_of, joined

import shardeal

SIZE = 40
BUDGET = {"max_rows": {"node": 30}, "seed": 10}
pytestmark = pytest.mark.filterwarnings("ignore")
both_orders = pytest.mark.parametrize("shuffle", [False, True])


@pytest.fixture(scope="module")
def data():
    counts = np.random.default_rng(0).integers(1, 15, SIZE)
    arrays = {"id": np.arange(SIZE, dtype=np.float32)[:, None], "row": np.zeros(counts.sum())}
    return shardeal.from_arrays(arrays, levels={"row": "node"}, counts={"node": counts})


class Recorder(keras.Model):
    """Keeps each step's ids, by Keras's epoch. It stops after `last` steps."""

    def __init__(self, last=None):
        super().__init__()
        self.layer = keras.layers.Dense(1)
        self.compile("sgd", "mse", run_eagerly=True)
        vars(self)["seen"], self.last = [], last

    def call(self, x):
        return self.layer(x)

    def train_step(self, *arguments):
        ids = keras.ops.convert_to_numpy(arguments[-1][0])
        self.seen[-1].append(ids.astype(int).ravel().tolist())
        self.stop_training = len(joined(self.seen)) == self.last
        return ({}, arguments[0]) if keras.backend.backend() == "jax" else {}

    def run(self, items, callbacks=(), **options):
        mark = keras.callbacks.LambdaCallback(on_epoch_begin=lambda *_: self.seen.append([]))
        self.fit(items, verbose=0, callbacks=[mark, *callbacks], **options)
        return self.seen


def epochs_of(data, count, **options):
    sampler = data.sampler(**options)
    return [ids_of(sampler) for _ in range(count)]


def items_of(sampler):
    return sampler.to_keras("id", "id")


@both_orders
def test_epochs_of_different_lengths_are_whole(data, shuffle):
    expected = epochs_of(data, 6, **BUDGET)
    assert min(map(len, expected)) < len(expected[0]) < max(map(len, expected))
    items = items_of(data.sampler(**BUDGET))
    assert items[0][0].ravel().tolist() == expected[0][0]  # a look costs nothing
    assert Recorder().run(items, epochs=4, shuffle=shuffle) == expected[:4]
    assert Recorder().run(items, epochs=2, shuffle=shuffle) == expected[4:]


@both_orders
@pytest.mark.parametrize("stride", [1, 2, 5])
def test_steps_per_epoch_goes_through_the_steps_in_turn(data, shuffle, stride):
    items = items_of(data.sampler(batch_size=8))
    seen = joined(Recorder().run(items, epochs=7, steps_per_epoch=stride, shuffle=shuffle))
    assert len(seen) > 5 and seen == joined(epochs_of(data, 7, batch_size=8))[: len(seen)]


@both_orders
@pytest.mark.parametrize("done", [2, 4, 5])
@pytest.mark.parametrize("options", [{}, {"epochs": 3}])
def test_a_state_from_inside_fit_resumes_with_the_next_step(data, shuffle, done, options):
    first, second = (data.sampler(batch_size=8, **options) for _ in range(2))
    Recorder(last=done).run(items_of(first), epochs=3, shuffle=shuffle)
    items = items_of(second)
    second.load_state_dict(first.state_dict())
    seen = Recorder().run(items, epochs=3, initial_epoch=done // 5, shuffle=shuffle)
    assert joined(seen) == joined(epochs_of(data, 3, batch_size=8))[done:]


@pytest.mark.parametrize("stride", [None, 2])
def test_initial_epoch_alone_resumes_too(data, stride):
    options = {"epochs": 6, "steps_per_epoch": stride}
    whole = Recorder().run(items_of(data.sampler(batch_size=8)), **options)
    items = items_of(data.sampler(batch_size=8))
    assert Recorder().run(items, initial_epoch=4, **options) == whole[4:]


def test_after_an_early_stop_the_next_fit_is_the_next_epoch(data):
    items, model = items_of(data.sampler(batch_size=8)), Recorder(last=2)
    expected = epochs_of(data, 2, batch_size=8)
    model.run(items)
    assert model.run(items) == [expected[0][:2], expected[1]]


@pytest.mark.parametrize("options", [{"shuffle": False, "epochs": 1}, BUDGET])
def test_evaluations_and_predictions_see_every_sample(data, options):
    model = keras.Sequential([keras.layers.Rescaling(2)])
    model.compile(loss="mae", run_eagerly=True)
    items = items_of(data.sampler(**{"max_rows": BUDGET["max_rows"], **options}))
    for _ in range(3):
        model.evaluate(items, steps=2, verbose=0)
        assert sorted(model.predict(items, verbose=0).ravel() / 2) == list(range(SIZE))
        assert model.evaluate(items, verbose=0) == pytest.approx((SIZE - 1) / 2)


def linear(**options):
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, kernel_initializer="ones")])
    model.compile(keras.optimizers.SGD(1e-5), **options)
    return model


@pytest.mark.parametrize("reduction", ["sum_over_batch_size", "mean_with_sample_weight", "sum"])
def test_filler_changes_no_step(data, reduction):
    def trained(**options):
        model = linear(loss=keras.losses.MeanSquaredError(reduction), weighted_metrics=["mae"])
        model.layers[0].kernel.assign([[3.0]])
        items, valid = (items_of(data.sampler(batch_size=16, **options)) for _ in range(2))
        history = model.fit(items, validation_data=valid, epochs=2, verbose=0).history
        return [model.get_weights()[0].item(), *history["val_mae"]]

    assert trained(tail="pad") == pytest.approx(trained(), rel=1e-4)


def test_metrics_that_would_count_filler_are_refused(data):
    model = linear(loss="mse", metrics=["mae"])
    model.evaluate(items_of(data.sampler(batch_size=16)), verbose=0)
    for run in (model.fit, model.evaluate):
        with pytest.raises(shardeal.ArgumentError, match="weighted_metrics="):
            run(items_of(data.sampler(batch_size=16, tail="pad")), verbose=0)


def test_a_keras_without_a_private_member_is_refused(data, monkeypatch):
    from keras.src.trainers.epoch_iterator import EpochIterator

    monkeypatch.delattr(EpochIterator, "_enumerate_iterator")
    with pytest.raises(RuntimeError, match="keras, which has no function _enumerate_iterator"):
        data.sampler(batch_size=4).to_keras("id", "id")
