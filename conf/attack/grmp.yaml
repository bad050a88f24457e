# Graph representation-based model poisoning: docs/method.md
defaults:
  - payload

_target_: grmp.attacks.grmp.attack.Grmp

# How far an edge may lie from one drawn as an honest client's, in deviations. null: anywhere in the honest range.
slack: 0.3

# Stages, to switch off for ablation.
vgae: true # false: the Lagrangian moves the edges themselves
lagrangian: true # false: codes are drawn among the honest ones, and not optimised

manifold:
  _target_: grmp.attacks.grmp.manifold.Manifold
  hidden: 32
  latent: 8
  steps: 40 # each round
  learning_rate: 0.003
  kl_weight: 1e-5
  history: 20 # how many of the latest graphs it trains on; null: all

solver:
  _target_: grmp.attacks.grmp.lagrangian.Solver
  dual_steps: 5
  primal_steps: 15
  penalty: 50.0
  tolerance: 2e-4
