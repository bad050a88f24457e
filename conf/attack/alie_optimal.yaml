# @package _global_
# mu + t sigma, with the t that moves a copy of the rule furthest.
attack:
  _target_: grmp.attacks.furthest.OptimalAlie
  step: 10.0
  trials: 20 # of the line search, in each round

threat:
  knows_rule: true
