names:
  experiment: paper_tiny
  defense: flame
  attack: payload
  tuning: full
  model: bert_tiny
  partition: dirichlet
  data: ag_news
seed: 9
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
  _target_: grmp.attacks.grmp.payload.Payload
  goal: targeted
  optimise_payload: true
  within_range: false
  search:
    _target_: grmp.attacks.grmp.search.Search
    batch_size: 32
    victim_share: 0.44
    neighbour_share: 0.25
    cue_gain: 5.0
    path_length: 4.8
    momentum: 0.9
partition:
  _target_: grmp.data.partitions.dirichlet
  alpha: 0.5
model:
  name: google/bert_uncased_L-2_H-128_A-2
  max_tokens: 128
  learning_rate: 0.0002
tuning:
  lora: null
  learning_rate_scale: 1
defense:
  _target_: grmp.defenses.flame.Flame
  assumed_attackers: 2
  noise: 0.001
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
