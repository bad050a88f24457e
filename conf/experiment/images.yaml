# @package _global_
# A small CNN on your images: give data.path, target.source and target.destination.
defaults:
  - override /task: images
  - override /data: images
  - override /model: cnn

training:
  steps: 20
  batch_size: 32
