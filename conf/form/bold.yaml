# @package presets
# GRMP's bold form, for `+form=bold`: docs/method.md
payload: &bold
  feedback: false
  forecast: false
  distil: 0.0
  search:
    batch_size: 32
    victim_share: 0.44
    neighbour_share: 0.25
    cue_gain: 5.0
    word_gain: 0.0
    path_length: 4.8
    balance: false
    vary: false
    twins: false
grmp: {<<: *bold, slack: null}
adaptive: *bold
adaptive_slow: *bold
