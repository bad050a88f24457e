# @package _global_
# Karimireddy et al. 2022 on MNIST: docs/images.md. Give data.path=mnist.npz.
defaults:
  - override /task: images
  - override /data: images
  - override /partition: shards
  - override /model: cnn
  - override /attack: mimic
  - override /defense: bucketing

task:
  mean: 0.1307
  std: 0.3081
data:
  validation_size: 0
  server_size: 0
federation:
  clients: 25
  attackers: 5
  attacker_rows: copies
  weighted: false
  rounds: 600
  record_every: 30
  server_rate: 1.0
training:
  optimizer: sgd
  learning_rate: 0.01
  steps: 1
  batch_size: 32
  clip_norm: null
target: # The attack has none: these only say what ASR counts.
  source: 1
  destination: 7
attack:
  start_round: 1
save_seconds: 30

# The authors aggregate gradients, and grmp steps, so each of their lengths is multiplied by the learning rate.
presets:
  mimic: {keep: true}
  median: {assumed_attackers: 5}
  trimmed_mean: {assumed_attackers: 5}
  multi_krum: {assumed_attackers: 5}
  krum: {assumed_attackers: 5, power: 4}
  geometric_median: {assumed_attackers: 5, max_iterations: 8, floor: 0.001}
  centered_clip: {assumed_attackers: 5, bound: 0.1}
