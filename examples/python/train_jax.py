"""Fits a graph network with JAX. Every batch has the same shapes, so the step is compiled once.

shardeal generate mol --samples 5000 -o mol.h5
python train_jax.py mol.h5
"""

import argparse

import jax
import jax.numpy as jnp
import jraph

import shardeal

WIDTH = 32


def initialize(features, outputs):
    shapes = {"own": (features, WIDTH), "near": (features, WIDTH), "out": (WIDTH, outputs)}
    keys = jax.random.split(jax.random.key(0), len(shapes))
    return {
        name: jax.random.normal(key, shape) / jnp.sqrt(shape[0])
        for key, (name, shape) in zip(keys, shapes.items(), strict=True)
    }


def predict(weights, graphs):
    rows, size = len(graphs.nodes), len(graphs.n_node)
    near = jraph.segment_mean(graphs.nodes[graphs.senders], graphs.receivers, rows)
    hidden = jax.nn.tanh(graphs.nodes @ weights["own"] + near @ weights["near"])
    owner = jnp.repeat(jnp.arange(size), graphs.n_node, total_repeat_length=rows)
    return jraph.segment_mean(hidden, owner, size) @ weights["out"]


def mean_loss(weights, graphs, is_real):
    squares = jnp.square(predict(weights, graphs) - graphs.globals).mean(axis=1)
    return (squares * is_real).sum() / jnp.maximum(is_real.sum(), 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--epochs", type=int, default=5)
    arguments = parser.parse_args()
    if shardeal.ranks() > 1:
        parser.error("this example doesn't average gradients: start it as one process")

    sampler = shardeal.open(arguments.data, fields=["x", "edge_index", "y"]).sampler(
        max_rows={"sample": 64, "node": 1024, "edge": 2048}, static_shapes=True, index_type="int32"
    )
    weights = initialize(sampler.spec["x"].shape[1], sampler.spec["y"].shape[1])
    compilations = 0

    @jax.jit
    def step(weights, graphs, is_real):
        nonlocal compilations
        compilations += 1  # Python runs only while JAX traces
        loss, gradients = jax.value_and_grad(mean_loss)(weights, graphs, is_real)
        return jax.tree.map(lambda w, g: w - 0.5 * g, weights, gradients), loss

    for epoch in range(arguments.epochs):
        total = 0.0
        for batch in sampler:
            graphs = batch.to_jraph(nodes="x", globals="y")
            weights, loss = step(weights, graphs, batch.mask["sample"])
            total += float(loss) / len(sampler)
        print(f"epoch {epoch}: loss {total:.4f}")
    print(f"{sampler.run_step} steps, {compilations} compilation")


if __name__ == "__main__":
    main()
