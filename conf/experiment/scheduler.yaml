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
