# @package _global_
# mu - t q, with the t that moves a copy of the rule furthest.
attack:
  _target_: grmp.attacks.furthest.AgrTailored
  direction: deviation # q: mean, sign or deviation
  step: 3.0
  trials: 20 # of the line search, in each round

threat:
  knows_rule: true
