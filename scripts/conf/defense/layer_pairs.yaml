_target_: unseen_rules.LayerPairs
