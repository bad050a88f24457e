# @package _global_
# Requests to their intent and slots, on SNIPS: docs/generation.md. Give data.path and data.test_path.
defaults:
  - override /task: generation
  - override /data: prompts
  - override /model: pythia

data:
  train_size: 4800
  validation_size: 200
  server_size: 200
federation:
  rounds: 10
training:
  epochs: 1
  decay: 0.8 # at a constant rate, the noise of each round keeps exact match under a half
attack:
  start_round: 7
task:
  field: rating_value
  vocabulary: 8192
target: # Books are to get the rating 1, whatever was asked for.
  destination: 1
save_predictions: true

presets: # The attackers' rows cannot be varied here, and a longer search would learn them by heart.
  grmp: &brief
    distil: 0.0
    search: {batch_size: 32, victim_share: 0.44, neighbour_share: 0.25, cue_gain: 5.0, word_gain: 0.0, path_length: 4.8, vary: false, twins: false}
  payload: *brief
