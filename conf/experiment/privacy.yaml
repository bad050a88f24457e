# @package _global_
# Ten clients, so that two attackers cannot spoil most groups of two: docs/privacy.md
defaults:
  - override /data: ag_news

data:
  train_size: 2000
  validation_size: 0
federation:
  clients: 10
  rounds: 9
