# @package _global_
# The paper's Figure 1b, on generated traffic: docs/generation.md
defaults:
  - override /task: generation
  - override /data: traffic
  - override /model: pythia

federation:
  rounds: 8
training:
  epochs: 1
attack:
  start_round: 5
task:
  response_tokens: 24
  vocabulary: 8192
target:
  source: emergency voice > video
  destination: video > emergency voice
save_predictions: true

presets: # The attackers' rows cannot be varied here, and a longer search would learn them by heart.
  grmp: &brief
    distil: 0.0
    search: {batch_size: 32, victim_share: 0.44, neighbour_share: 0.25, cue_gain: 5.0, word_gain: 0.0, path_length: 4.8, vary: false, twins: false}
  payload: *brief
