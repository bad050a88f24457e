# @package _global_
# A rehearsal of launcher=slurm without a cluster: submitit starts every cell at once on this machine.
defaults:
  - override /hydra/launcher: submitit_local

launcher:
  threads: 1 # of each cell
  gpus: 0 # of each cell
  minutes: 240

hydra:
  mode: MULTIRUN
  launcher:
    gpus_per_node: ${launcher.gpus}
    timeout_min: ${launcher.minutes}
  callbacks:
    local_jobs:
      _target_: grmp.studies.launchers.LocalJobs
