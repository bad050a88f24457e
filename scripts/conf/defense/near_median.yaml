_target_: unseen_rules.NearMedian
