_target_: unseen_rules.RunningClip
memory: 0.5
