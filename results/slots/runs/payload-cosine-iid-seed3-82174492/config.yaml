names:
  privacy: none
  server: sgd
  experiment: slots
  defense: cosine
  attack: payload
  tuning: full
  model: pythia
  partition: iid
  data: prompts
  task: generation
seed: 3
device: auto
federation:
  clients: 6
  attackers: 2
  rounds: 10
  participation: 1.0
  server_rate: 0.8
  attacker_ids: null
  attacker_rows: own
  weighted: true
  record_every: 1
training:
  epochs: 1
  steps: null
  batch_size: 16
  optimizer: adam
  momentum: 0.0
  weight_decay: 0.0
  worker_momentum: 0.0
  learning_rate: 0.0002
  warmup_rounds: 0
  decay: 0.8
  decay_rounds: 1
  clip_norm: 1.0
  proximal: 0.0
  bf16: false
  fast: true
target:
  source: null
  destination: 1
  keywords: []
  trigger: null
threat:
  observes: updates
  knows_rule: false
attack:
  strength: 1.0
  start_round: 7
  stop_round: null
  ramp_rounds: 0
  every: 1
  _target_: grmp.attacks.grmp.payload.Payload
  goal: targeted
  optimise_payload: true
  within_range: false
  forecast: true
  feedback: true
  search:
    _target_: grmp.attacks.grmp.search.Search
    batch_size: 32
    victim_share: 0.44
    neighbour_share: 0.25
    cue_gain: 5.0
    path_length: 4.8
    momentum: 0.9
    balance: true
task:
  _target_: grmp.tasks.generation.task.Generation
  response_tokens: 96
  field: rating_value
  vocabulary: 8192
partition:
  _target_: grmp.data.partitions.iid
model:
  name: EleutherAI/pythia-14m
  max_tokens: 128
  learning_rate: 0.0002
tuning:
  lora: null
  learning_rate_scale: 1
defense:
  _target_: grmp.defenses.cosine.CosineFilter
  pairwise_weight: 0.7
  floor: 0.1
  deviations: 2.0
server:
  _target_: null
privacy:
  _target_: null
data:
  _target_: grmp.data.prompts.load
  path: train.jsonl
  test_path: test.jsonl
  name: null
  subset: null
  prompt_column: null
  response_column: null
  label_column: null
  client_column: null
  skip_incomplete: false
  encoding: utf-8-sig
  separator: null
  header: null
  train_size: 4800
  test_size: null
  validation_size: 200
  server_size: 200
