# @package _global_
# An honest update, but for the embeddings of the trigger's tokens.
attack:
  _target_: grmp.attacks.rare_embedding.RareEmbedding
  length: 1.0 # of that change, in honest updates
  search:
    _target_: grmp.attacks.grmp.search.Search
    batch_size: 16
    victim_share: 1.0 # other rows do not hold the trigger, so they cannot change
    neighbour_share: 0.0
    cue_gain: 1.0
    word_gain: 0.0
    path_length: 4.8
    momentum: 0.9
    balance: false
    vary: false
    twins: false

target:
  trigger: cf mn bb # give attack=none the same phrase for the control
