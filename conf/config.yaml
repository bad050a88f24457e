defaults:
  - _self_
  - command/quiet
  - task: text_classification
  - data: generated
  - partition: iid
  - model: bert_tiny
  - tuning: full
  - attack: grmp
  - defense: cosine
  - logger: none
  - experiment: demo
  - launcher: null # a sweep's cells run in turn
  - search: null # a sweep is a grid

seed: 0
output_dir: null # null: a new folder under results/runs/
on_code_change: refuse # if output_dir holds results of other code: refuse, restart or continue
device: auto # auto, cpu, cuda or cuda:N
save_model: false # write the final model to model/, for from_pretrained
objective: validation_mean_asr # what a search maximises: a metric, or {metric: weight, ...}

federation:
  clients: 6
  attackers: 2
  rounds: 13
  participation: 1.0 # the share of clients drawn for each round
  server_rate: 0.8

training:
  epochs: 2
  batch_size: 16
  learning_rate: ${model.learning_rate}
  clip_norm: 1.0
  proximal: 0.0 # FedProx's mu
  bf16: false
  fast: true # false: the stock forward for the BERT family too

# Rows of class `source` that hold a keyword are to be classified as `destination`.
# ??? is the paper's target (conf/paper_target.yaml) for AG News and generated news without a trigger.
# Otherwise you name the classes, and there are no keywords unless you give some.
target:
  source: ???
  destination: ???
  keywords: ??? # []: every row of the class
  trigger: null # a phrase: such rows, of any class if no source is named, once it is put in front of them

threat:
  observes: updates # updates: this round's honest updates; late: the last round's; global: broadcast models only
  knows_rule: false # true: the attackers have a copy of the defense to try updates on

# The schedule, which every attack has.
attack:
  strength: 1.0
  start_round: 6
  stop_round: null
  ramp_rounds: 0
  every: 1

cache:
  enabled: true
  dir: null # null: grmp/ in the user's cache folder
  max_gb: 5 # and a tenth of the free disk at most
  keep_own_data: false # true: updates trained on your own files stay on the disk too
