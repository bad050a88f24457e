names:
  privacy: none
  server: sgd
  experiment: bucketing
  defense: krum
  attack: mimic
  model: cnn
  partition: shards
  data: images
  task: images
seed: 0
device: auto
federation:
  clients: 25
  attackers: 5
  rounds: 600
  participation: 1.0
  server_rate: 1.0
  attacker_ids: null
  attacker_rows: copies
  weighted: false
  record_every: 30
training:
  epochs: 2
  steps: 1
  batch_size: 32
  optimizer: sgd
  momentum: 0.0
  weight_decay: 0.0
  worker_momentum: 0.0
  learning_rate: 0.01
  warmup_rounds: 0
  decay: 1.0
  decay_rounds: 1
  clip_norm: null
  proximal: 0.0
  bf16: false
  fast: true
target:
  source: 1
  destination: 7
  keywords: []
  trigger: null
threat:
  observes: updates
  knows_rule: false
attack:
  strength: 1.0
  start_round: 1
  stop_round: null
  ramp_rounds: 0
  every: 1
  _target_: grmp.attacks.mimic.Mimic
  keep: true
task:
  _target_: grmp.tasks.images.task.ImageClassification
  mean: 0.1307
  std: 0.3081
partition:
  _target_: grmp.data.partitions.shards
  per_client: 1
model:
  name: cnn
  learning_rate: 0.001
defense:
  _target_: grmp.defenses.krum.Krum
  assumed_attackers: 5
  power: 4
server:
  _target_: null
privacy:
  _target_: null
data:
  _target_: grmp.data.images.load
  path: mnist.npz
  subset: null
  image_column: null
  label_column: null
  max_rows: 100000
  max_side: 32
  train_size: null
  test_size: null
  validation_size: 0
  server_size: 0
