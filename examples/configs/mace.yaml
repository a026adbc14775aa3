# A very small model, to try things with. mace_run_train takes this file too.
name: small
train_file: train.xyz
valid_fraction: 0.1
E0s: average
r_max: 4.0
hidden_irreps: 4x0e
max_ell: 1
correlation: 2
radial_MLP: "[8]"
batch_size: 16
max_num_epochs: 2
ema: true
device: cpu
