# nequip-train -cn nequip data.train=FILE
run: [train, test]
elements: [H, C, O]
cutoff: 5.0

data:
  _target_: shardeal.nequip.DataModule
  train: train.xyz
  split: [8, 1, 1]
  elements: ${elements}
  cutoff: ${cutoff}
  max_rows: {edge: 4000}

trainer:
  _target_: lightning.Trainer
  accelerator: auto
  devices: 1
  max_epochs: 10
  strategy: {_target_: nequip.train.SimpleDDPStrategy}
  logger: {_target_: lightning.pytorch.loggers.CSVLogger, save_dir: "${hydra:runtime.output_dir}"}
  callbacks:
    - _target_: lightning.pytorch.callbacks.ModelCheckpoint
      dirpath: ${hydra:runtime.output_dir}
      monitor: val0_epoch/weighted_sum
      filename: best
      save_last: true

training_module:
  _target_: nequip.train.EMALightningModule
  loss: {_target_: nequip.train.EnergyForceLoss}
  val_metrics: {_target_: nequip.train.EnergyForceMetrics}
  test_metrics: ${training_module.val_metrics}
  optimizer: {_target_: torch.optim.Adam, lr: 0.01}
  model:
    _target_: nequip.model.NequIPGNNModel
    seed: 0
    model_dtype: float32
    type_names: ${elements}
    r_max: ${cutoff}
    num_layers: 2
    num_features: 8
    radial_mlp_width: 16
    avg_num_neighbors: ${training_data_stats:per_type_num_neighbors_mean}
    per_type_energy_scales: ${training_data_stats:per_type_forces_rms}
    per_type_energy_shifts: ${training_data_stats:per_type_energy_references}
