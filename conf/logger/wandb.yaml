# Mirrors each run to Weights & Biases. The records stay in the run's folder too.
_target_: grmp.integrations.wandb.WandbLogger
project: grmp
entity: null # null: your default entity
mode: online # online, or offline, which needs no account. WANDB_MODE=offline also keeps a run offline
group: null # null: the sweep's name
tags: [] # besides the attack and the defense
