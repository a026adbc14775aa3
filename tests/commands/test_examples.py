"""The C examples."""

import numpy as np
import pytest
import reference


@pytest.fixture
def example(launch, build_folder):
    if not (build_folder / "examples/train").exists():
        pytest.skip("the examples were not built")
    return lambda name, *words, **where: launch(build_folder / "examples" / name, *words, **where)


def test_the_minimal_example_gets_every_sample(example, graph_file):
    lines = example("minimal", graph_file, ranks=2).stdout.splitlines()
    assert sorted(int(line.split()[-2]) for line in lines) == [18, 19, 32, 32]
    assert example("minimal", "missing.h5", status=1).stderr.count("missing.h5") == 1


def check_training(example, path, features, epochs, targets):
    """The best constant answer has the targets' variance for its loss; learning must beat that."""
    results = [example("train", path, features, epochs, ranks=ranks) for ranks in (1, 3)]
    alone, shared = ([float(line.split()[-1]) for line in r.stdout.splitlines()] for r in results)
    constant = targets.var(axis=0).sum()
    print(f"{path.name}: loss {alone[0]:.4g} to {alone[-1]:.12g}, on 3 ranks {shared[-1]:.12g}")
    print(f"the best constant has {constant:.4g}")
    assert len(alone) == epochs and shared == pytest.approx(alone, rel=1e-8)
    assert alone[-1] < 0.8 * constant


def test_the_network_learns_generated_molecules(example, shardeal, tmp_path):
    path = tmp_path / "mol.h5"
    shardeal("generate", "mol", "-o", path, "--samples", 1000)
    check_training(example, path, "x", 10, np.concatenate(reference.read(path).fields["y"].samples))


def test_the_network_learns_mutag(example, packed):
    labels = np.concatenate(reference.read(packed("MUTAG")).fields["y"].samples)
    check_training(example, packed("MUTAG"), "node_label", 60, labels[:, None] == np.unique(labels))


def test_the_network_refuses_fields_that_do_not_suit_it(example, graph_file):
    assert "per node" in example("train", graph_file, "importance", status=1).stderr
