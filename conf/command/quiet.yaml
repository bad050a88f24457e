# @package _global_
# The commands choose their own folders, so Hydra makes none and writes no logs.
defaults:
  - override /hydra/hydra_logging: none
  - override /hydra/job_logging: none

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${sweep_folder:${output_dir}}
    subdir: .
  callbacks:
    tally:
      _target_: grmp.studies.tally.Tally
