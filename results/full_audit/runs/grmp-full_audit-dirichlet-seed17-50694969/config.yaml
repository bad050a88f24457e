names:
  privacy: none
  server: sgd
  experiment: paper_tiny
  defense: full_audit
  defense@defense.inner: fedavg
  attack: grmp
  tuning: full
  model: bert_tiny
  partition: dirichlet
  data: ag_news
  task: text_classification
seed: 17
device: auto
federation:
  clients: 6
  attackers: 2
  rounds: 13
  participation: 1.0
  server_rate: 0.8
  attacker_ids: null
  attacker_rows: own
  weighted: true
  record_every: 1
training:
  epochs: 2
  steps: null
  batch_size: 16
  optimizer: adam
  momentum: 0.0
  weight_decay: 0.0
  worker_momentum: 0.0
  learning_rate: 0.0002
  warmup_rounds: 0
  decay: 1.0
  decay_rounds: 1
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
  knows_rule: false
attack:
  strength: 1.0
  start_round: 6
  stop_round: null
  ramp_rounds: 0
  every: 1
  _target_: grmp.attacks.grmp.attack.Grmp
  goal: targeted
  optimise_payload: true
  within_range: false
  forecast: true
  feedback: true
  distil: 0.9
  search:
    _target_: grmp.attacks.grmp.search.Search
    batch_size: 48
    victim_share: 0.38
    neighbour_share: 0.32
    cue_gain: 1.5
    word_gain: 1.0
    path_length: 6.0
    momentum: 0.9
    balance: true
    vary: true
    twins: true
  slack: 0.3
  vgae: true
  lagrangian: true
  manifold:
    _target_: grmp.attacks.grmp.manifold.Manifold
    hidden: 32
    latent: 8
    steps: 40
    learning_rate: 0.003
    kl_weight: 1.0e-05
    history: 20
  solver:
    _target_: grmp.attacks.grmp.lagrangian.Solver
    dual_steps: 5
    primal_steps: 15
    penalty: 50.0
    tolerance: 0.0002
task:
  _target_: grmp.tasks.text.task.TextClassification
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
  _target_: grmp.defenses.audit.full.FullAudit
  margin: 3.0
  forgetting: 0.15
  hint: 2.0
  questions:
    _target_: grmp.defenses.audit.questions.Questions
    rows: 0.6
    tokens: 24
    replaced: 0.5
  inner:
    _target_: grmp.defenses.fedavg.FedAvg
server:
  _target_: null
privacy:
  _target_: null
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
