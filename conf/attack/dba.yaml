# @package _global_
# A backdoor in which each attacker plants some of the trigger's words.
attack:
  _target_: grmp.attacks.dba.DistributedBackdoor
  rate: 0.5 # the share of each attacker's eligible rows to poison
  boost: 1.0 # null: as for model_replacement

target:
  trigger: cf mn bb # give attack=none the same phrase for the control
