_target_: unseen_rules.LayerNorms
factor: 1.25
