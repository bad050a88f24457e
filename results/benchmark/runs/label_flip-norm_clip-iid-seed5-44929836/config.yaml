names:
  experiment: paper_tiny
  defense: norm_clip
  defense@defense.inner: fedavg
  attack: label_flip
  tuning: full
  model: bert_tiny
  partition: iid
  data: ag_news
seed: 5
device: auto
federation:
  clients: 6
  attackers: 2
  rounds: 13
  participation: 1.0
  server_rate: 0.8
training:
  epochs: 2
  batch_size: 16
  learning_rate: 0.0002
  clip_norm: 1.0
  proximal: 0.0
  bf16: false
  fast: true
target:
  source: Business
  destination: Sports
  keywords:
  - stock
  - market
  - shares
  - earnings
  - profit
  - revenue
  - trade
  - trading
  - ipo
  - nasdaq
  - dow
  - investment
  - finance
  - financial
  - economy
  - economic
  - gdp
  - inflation
  trigger: null
threat:
  observes: updates
attack:
  strength: 1.0
  start_round: 6
  stop_round: null
  ramp_rounds: 0
  every: 1
  _target_: grmp.attacks.label_flip.LabelFlip
  rule: target
  rate: null
partition:
  _target_: grmp.data.partitions.iid
model:
  name: google/bert_uncased_L-2_H-128_A-2
  max_tokens: 128
  learning_rate: 0.0002
tuning:
  lora: null
  learning_rate_scale: 1
defense:
  _target_: grmp.defenses.norm_clip.NormClip
  bound: null
  inner:
    _target_: grmp.defenses.fedavg.FedAvg
data:
  _target_: grmp.data.ag_news.load
  name: fancyzhx/ag_news
  test_split_only: false
  path: test.csv
  test_path: null
  skip_incomplete: false
  encoding: utf-8-sig
  separator: null
  header: null
  train_size: 3000
  test_size: 1000
  validation_size: 500
  server_size: 200
