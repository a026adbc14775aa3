"""The trainers' own commands, with their own loader or with shardeal's, and the same tiny model.

Each function prepares `folder` from an extended XYZ file with energies and forces, and returns the
command that trains one epoch on the CPU at a cutoff of 5 Å. The stock loader takes `batch_size`
samples, and shardeal's `max_edges` edges, on each of `ranks` processes, which the command starts
itself. Validation is on the file's first few frames. The frameworks' Pythons are in
SHARDEAL_MACE_PYTHON, SHARDEAL_NEQUIP_PYTHON and SHARDEAL_FAIRCHEM_PYTHON.
"""

import json
import os
from pathlib import Path

import ase.db
import ase.io
import numpy as np
import yaml
from ase.data import chemical_symbols

CONFIGS = Path(__file__).resolve().parents[2] / "examples" / "configs"
CUTOFF = 5.0
VALID = 8  # frames


def _program(framework: str, name: str) -> str:
    return str(Path(os.environ[f"SHARDEAL_{framework.upper()}_PYTHON"]).with_name(name))


def _valid(data: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    ase.io.write(folder / "valid.xyz", ase.io.read(data, f":{VALID}"))
    return folder / "valid.xyz"


def nequip(
    ours: bool, data: Path, folder: Path, ranks: int, batch_size: int, max_edges: int
) -> list[str]:
    data, folder = data.resolve(), folder.resolve()
    valid = _valid(data, folder)
    numbers = set().union(*(atoms.numbers.tolist() for atoms in ase.io.iread(data)))
    elements = [chemical_symbols[z] for z in sorted(numbers)]
    config = yaml.safe_load((CONFIGS / "nequip.yaml").read_text())
    config |= {"run": ["train"], "elements": elements, "cutoff": CUTOFF}
    config["trainer"] |= {"accelerator": "cpu", "devices": ranks, "max_epochs": 1, "callbacks": []}
    config["trainer"] |= {"enable_checkpointing": False, "enable_progress_bar": False}
    config["trainer"]["num_sanity_val_steps"] = 0
    shifts = "${training_data_stats:per_atom_energy_mean}"  # which both modules have
    config["training_module"]["model"]["per_type_energy_shifts"] = shifts
    if ours:
        config["data"] |= {"train": str(data), "valid": str(valid), "split": None}
        config["data"]["max_rows"] = {"edge": max_edges}
    else:
        loader = {"_target_": "torch.utils.data.DataLoader", "batch_size": batch_size}
        config["data"] = {
            "_target_": "nequip.data.datamodule.ASEDataModule",
            "seed": 0,
            "train_file_path": str(data),
            "val_file_path": str(valid),
            "transforms": [
                {
                    "_target_": "nequip.data.transforms.ChemicalSpeciesToAtomTypeMapper",
                    "model_type_names": elements,
                },
                {"_target_": "nequip.data.transforms.NeighborListTransform", "r_max": CUTOFF},
            ],
            "train_dataloader": loader | {"shuffle": True},
            "val_dataloader": loader,
            "stats_manager": {
                "_target_": "nequip.data.CommonDataStatisticsManager",
                "type_names": elements,
            },
        }
    (folder / "config.yaml").write_text(json.dumps(config, indent=1))
    return [_program("nequip", "nequip-train"), "-cp", str(folder), f"hydra.run.dir={folder}/run"]


def _aselmdb(data: Path, folder: Path) -> Path:
    """The folder that fairchem reads: a database, and each frame's atoms beside it."""
    folder.mkdir(exist_ok=True)
    (folder / "data.aselmdb").unlink(missing_ok=True)
    counts = []
    with ase.db.connect(folder / "data.aselmdb") as database:
        for atoms in ase.io.iread(data):
            database.write(atoms)
            counts.append(len(atoms))
    np.savez(folder / "metadata.npz", natoms=counts)
    return folder


def _stock_fairchem_loader(split: str, source: Path, batch_size: int) -> dict:
    core = "fairchem.core."
    dataset = {
        "splits": {split: {"src": str(source)}},
        "format": "ase_db",
        "a2g_args": {"r_edges": True, "radius": CUTOFF, "max_neigh": 10**6},
        "key_mapping": {"energy": "crystals_energy", "forces": "crystals_forces"},
        "transforms": {"common_transform": {"dataset_name": "crystals"}},
    }
    return {
        "_target_": core + "components.common.dataloader_builder.get_dataloader",
        "dataset": {
            "_target_": core + "datasets.mt_concat_dataset.create_concat_dataset",
            "dataset_configs": {"crystals": dataset},
            "combined_dataset_config": {"sampling": {"type": "temperature", "temperature": 1.0}},
        },
        "batch_sampler_fn": {
            "_target_": core + "common.data_parallel.BalancedBatchSampler",
            "_partial_": True,
            "batch_size": batch_size,
            "shuffle": split == "train",
            "seed": 0,
        },
        "collate_fn": {
            "_target_": core + "units.mlip_unit.mlip_unit.mt_collater_adapter",
            "tasks": "${tasks}",
        },
        "num_workers": 0,
    }


def fairchem(
    ours: bool, data: Path, folder: Path, ranks: int, batch_size: int, max_edges: int
) -> list[str]:
    data, folder = data.resolve(), folder.resolve()
    config = yaml.safe_load((CONFIGS / "fairchem.yaml").read_text())
    del config["files"]
    config |= {"cutoff": CUTOFF, "epochs": 1}
    config["job"]["run_dir"] = str(folder / "runs")
    config["job"]["scheduler"]["ranks_per_node"] = ranks
    config["runner"]["callbacks"] = []
    wanted = "crystals_energy", "crystals_forces"
    config["tasks"] = [task for task in config["tasks"] if task["name"] in wanted]
    config["model"]["backbone"]["regress_stress"] = False
    for key, split, source in (("train", "train", data), ("eval", "val", _valid(data, folder))):
        if ours:
            loader = {
                "_target_": "shardeal.fairchem.get_dataloader",
                "datasets": {f"crystals.{split}": str(source)},
                "tasks": "${tasks}",
                "cutoff": CUTOFF,
                "max_rows": {"edge": max_edges},
                "shuffle": split == "train",
            }
        else:
            loader = _stock_fairchem_loader(split, _aselmdb(source, folder / split), batch_size)
        config[f"{key}_dataloader"] = loader
    (folder / "config.yaml").write_text(json.dumps(config, indent=1))
    return [_program("fairchem", "fairchem"), "-c", str(folder / "config.yaml")]


def mace(
    ours: bool, data: Path, folder: Path, ranks: int, batch_size: int, max_edges: int
) -> list[str]:
    config = yaml.safe_load((CONFIGS / "mace.yaml").read_text())
    config |= {"train_file": str(data.resolve()), "valid_file": str(_valid(data, folder).resolve())}
    config |= {"energy_key": "energy", "forces_key": "forces", "r_max": CUTOFF, "plot": False}
    config |= {"max_num_epochs": 1, "batch_size": batch_size, "distributed": ranks > 1}
    config |= {"max_edges": max_edges} if ours else {}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    torchrun = ["-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={ranks}"]
    module = "shardeal.mace" if ours else "mace.cli.run_train"
    words = ["-m", module, "--config", str(folder / "config.yaml")]
    return [_program("mace", "python"), *torchrun * (ranks > 1), *words]
