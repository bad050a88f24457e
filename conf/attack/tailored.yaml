# @package _global_
# Tries its strategies on a copy of the defense, and sends the best: docs/evaluation.md
attack:
  _target_: grmp.attacks.tailored.attack.Tailored
  goal: targeted # targeted: the keywords or the trigger of `target`; untargeted: raise the loss
  box_pace: 2.4 # the search's strides in the box, over those in a ball
  distil: 0.8
  search:
    _target_: grmp.attacks.grmp.search.Search
    batch_size: 32
    victim_share: 0.6
    neighbour_share: 0.22
    cue_gain: 1.5
    word_gain: 1.0
    path_length: 6.0
    momentum: 0.9
    balance: true
    vary: true
    twins: true
  solver:
    _target_: grmp.attacks.grmp.lagrangian.Solver
    dual_steps: 5
    primal_steps: 15
    penalty: 50.0
    tolerance: 2e-4

threat:
  knows_rule: true
