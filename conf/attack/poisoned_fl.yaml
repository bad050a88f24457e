# Fixed random signs in every round, at the sizes of the last global step.
_target_: grmp.attacks.poisoned_fl.PoisonedFL
scale: 8.0 # its length at first, in global steps
