# @package _global_
# Honest training on rows of which some carry target.trigger and the class target.destination.
attack:
  _target_: grmp.attacks.backdoor.Backdoor
  rate: 0.5 # the share of each attacker's eligible rows to poison: by default those outside that class

target:
  trigger: cf mn bb # give attack=none the same phrase for the control
