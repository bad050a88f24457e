# Clusters the updates by their shares of positive, zero and negative values.
_target_: grmp.defenses.sign_guard.SignGuard
sample: 0.1 # the share of coordinates, drawn in each round
shortest: 0.1 # in median norms
longest: 3.0
