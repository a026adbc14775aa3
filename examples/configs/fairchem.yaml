# fairchem -c fairchem.yaml files.crystals=FILE files.molecules=FILE
files: {crystals: crystals.aselmdb, molecules: molecules.aselmdb}
cutoff: 5.0
epochs: 2

job:
  device_type: CPU
  run_dir: runs
  scheduler: {mode: LOCAL, ranks_per_node: 1}

train_dataloader:
  _target_: shardeal.fairchem.get_dataloader
  datasets:
    crystals.train: ${files.crystals}
    molecules.train: ${files.molecules}
  sampling: {type: explicit, ratios: {crystals.train: 1, molecules.train: 2}}
  split: [9, 1]
  part: 0
  tasks: ${tasks}
  cutoff: ${cutoff}
  max_rows: {edge: 8000}

eval_dataloader:
  _target_: shardeal.fairchem.get_dataloader
  datasets:
    crystals.val: ${files.crystals}
    molecules.val: ${files.molecules}
  split: [9, 1]
  part: 1
  shuffle: false
  tasks: ${tasks}
  cutoff: ${cutoff}
  max_rows: ${train_dataloader.max_rows}

# A real run gives each energy its element_references, and the normalizer the forces' RMS.
normalizer:
  _target_: fairchem.core.modules.normalization.normalizer.Normalizer
  mean: 0.0
  rmsd: 1.0
tasks:
  - _target_: fairchem.core.units.mlip_unit.mlip_unit.Task
    name: crystals_energy
    level: system
    property: energy
    datasets: [crystals]
    out_spec: {dim: [1], dtype: float32}
    normalizer: ${normalizer}
    metrics: [mae]
    loss_fn:
      _target_: fairchem.core.modules.loss.DDPMTLoss
      loss_fn: {_target_: fairchem.core.modules.loss.PerAtomMAELoss}
  - _target_: fairchem.core.units.mlip_unit.mlip_unit.Task
    name: crystals_forces
    level: atom
    property: forces
    datasets: [crystals]
    out_spec: {dim: [3], dtype: float32}
    normalizer: ${normalizer}
    metrics: [mae]
    loss_fn:
      _target_: fairchem.core.modules.loss.DDPMTLoss
      loss_fn: {_target_: fairchem.core.modules.loss.L2NormLoss}
  - _target_: fairchem.core.units.mlip_unit.mlip_unit.Task
    name: crystals_stress
    level: system
    property: stress
    datasets: [crystals]
    out_spec: {dim: [1, 9], dtype: float32}
    normalizer: ${normalizer}
    metrics: [mae]
    loss_fn:
      _target_: fairchem.core.modules.loss.DDPMTLoss
      loss_fn: {_target_: fairchem.core.modules.loss.MAELoss}
  - _target_: fairchem.core.units.mlip_unit.mlip_unit.Task
    name: molecules_energy
    level: system
    property: energy
    datasets: [molecules]
    out_spec: {dim: [1], dtype: float32}
    normalizer: ${normalizer}
    metrics: [mae]
    loss_fn:
      _target_: fairchem.core.modules.loss.DDPMTLoss
      loss_fn: {_target_: fairchem.core.modules.loss.PerAtomMAELoss}
  - _target_: fairchem.core.units.mlip_unit.mlip_unit.Task
    name: molecules_forces
    level: atom
    property: forces
    datasets: [molecules]
    out_spec: {dim: [3], dtype: float32}
    normalizer: ${normalizer}
    metrics: [mae]
    loss_fn:
      _target_: fairchem.core.modules.loss.DDPMTLoss
      loss_fn: {_target_: fairchem.core.modules.loss.L2NormLoss}

model:
  _target_: fairchem.core.models.base.HydraModel
  pass_through_head_outputs: true
  backbone:
    model: fairchem.core.models.uma.escn_md.eSCNMDBackbone
    dataset_mapping: {crystals: crystals, molecules: molecules}
    cutoff: ${cutoff}
    otf_graph: false
    direct_forces: false
    regress_stress: true
    num_layers: 1
    lmax: 2
    mmax: 2
    ff_type: spectral
    sphere_channels: 8
    hidden_channels: 8
    edge_channels: 8
    num_distance_basis: 8
  heads:
    all:
      module: fairchem.core.models.uma.escn_moe.DatasetSpecificSingleHeadWrapper
      head_cls: fairchem.core.models.uma.escn_md.MLP_EFS_Head
      head_kwargs: {wrap_property: false}
      dataset_names: [crystals, molecules]

runner:
  _target_: fairchem.core.components.train.train_runner.TrainEvalRunner
  train_dataloader: ${train_dataloader}
  eval_dataloader: ${eval_dataloader}
  max_epochs: ${epochs}
  callbacks:
    - _target_: fairchem.core.components.callbacks.TrainCheckpointCallback
      checkpoint_every_n_steps: 100
  train_eval_unit:
    _target_: fairchem.core.units.mlip_unit.mlip_unit.MLIPTrainEvalUnit
    job_config: ${job}
    model: ${model}
    tasks: ${tasks}
    optimizer_fn: {_target_: torch.optim.AdamW, _partial_: true, lr: 0.001}
    cosine_lr_scheduler_fn:
      _target_: fairchem.core.units.mlip_unit.mlip_unit._get_consine_lr_scheduler
      _partial_: true
      warmup_factor: 0.2
      warmup_epochs: 0.1
      lr_min_factor: 0.01
      epochs: ${epochs}
