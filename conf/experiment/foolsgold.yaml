# @package _global_
# Fung et al. 2020 on MNIST: docs/images.md. Give data.path=mnist.npz.
defaults:
  - override /task: images
  - override /data: images
  - override /partition: classes
  - override /model: softmax
  - override /attack: label_flip
  - override /defense: foolsgold

task:
  std: 0.39215686 # 100 / 255
data:
  validation_size: 0
  server_size: 0
federation:
  clients: ${sum:10,${federation.attackers}}
  attackers: 2
  attacker_rows: targets
  weighted: false
  rounds: 3000
  record_every: 100
  server_rate: 1.0
training:
  optimizer: sgd
  steps: 1
  batch_size: 50
  weight_decay: 0.01
  clip_norm: 100.0 # so that an update is at most 1 long
target:
  source: 1
  destination: 7
attack:
  start_round: 1
  strength: ${least:1,${federation.attackers}}
save_seconds: 5

presets:
  foolsgold: {normalise: false}
  multi_krum: {assumed_attackers: 1}
  trimmed_mean: {share: 0.2}
