# @package _global_
# A Ray of the sweep's own on this machine, on loopback alone. Needs the extra `ray`.
defaults:
  - override /hydra/launcher: ray

launcher:
  cores: null # for all cells together; null: every core
  threads: 1 # of each cell
  gpus: 0 # of each cell; 0.5 lets two cells share one

hydra:
  mode: MULTIRUN
  callbacks:
    ray:
      _target_: grmp.studies.launchers.LocalRay
  job:
    env_copy: [HOME] # Ray gets a scratch home folder, and the cells get yours back.
  launcher:
    ray:
      init:
        address: local
        _node_ip_address: 127.0.0.1
        include_dashboard: false
        num_cpus: ${launcher.cores}
        object_store_memory: 78643200 # Ray's minimum: cells pass only settings
      remote:
        num_cpus: ${launcher.threads}
        num_gpus: ${launcher.gpus}
