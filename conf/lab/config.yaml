defaults:
  - _self_
  - ../command/quiet
  - data: generated
  - model: logistic
  - attack: label_flip
  - defense: trusted_copy

seed: 42 # of the split, the poison and the model
output_dir: null # null: a new folder under results/runs/
on_code_change: refuse # if output_dir holds results of other code: refuse, restart or continue
test_share: 0.25 # held out, stratified by class, and never poisoned
standardize: true # scale each feature to mean 0 and variance 1; model=cnn takes pixels as they are

hydra:
  callbacks:
    curves:
      _target_: grmp.commands.lab.DrawCurves
  help:
    header: |
      grmp-lab [overrides]        poison a data set, repair it, and compare the three models
      grmp-lab manifest FILE      record the rows of a table
      grmp-lab verify FILE        name the rows added, removed or changed since
