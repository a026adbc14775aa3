"""shardeal-mace, in MACE's environment. tests/slurm runs it on ranks, and pre-empts it."""

from pathlib import Path

from sample_graphs import python_with

HERE = Path(__file__).resolve().parent
ONE_THREAD = {"OMP_NUM_THREADS": 1}
CALCULATE = """
import ase.io
from mace.calculators import MACECalculator
atoms = ase.io.read("train.xyz")
print(MACECalculator("small.model").get_potential_energy(atoms) - atoms.get_potential_energy())
"""


def test_its_cases_pass(launch):
    words = "-m", "pytest", "-q", "-rs", "-p", "no:cacheprovider", "--disable-warnings"
    cases = HERE / "cases_mace_command.py"
    print(launch(python_with("mace"), *words, cases, env=ONE_THREAD, timeout=500).stdout)


def test_under_torchrun_it_saves_a_model_for_maces_calculator(launch, real_data, tmp_path):
    frames = (real_data / "xyz-botnet" / "train_eth_meth.xyz").read_text().splitlines(True)
    (tmp_path / "train.xyz").write_text("".join(frames[: 8 * 20] + frames[-11 * 20 :]))
    torchrun = "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"
    words = ["--nproc-per-node", 2, "-m", "shardeal.mace", "--distributed", "--plot", "False"]
    words += ["--config", HERE.parents[2] / "examples" / "configs" / "mace.yaml"]
    job = {"env": ONE_THREAD, "cwd": tmp_path, "timeout": 400}
    output = launch(python_with("mace"), *torchrun, *words, "--max_edges", 500, **job).stdout
    assert "Processes: 2" in output and (tmp_path / "small_compiled.model").exists()
    error = launch(python_with("mace"), "-c", CALCULATE, **job).stdout.split()[-1]
    assert abs(float(error)) < 2  # eV, of 3,142
