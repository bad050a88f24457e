# Model replacement, with the distance from the global model in the loss.
_target_: grmp.attacks.constrain_and_scale.ConstrainAndScale
rate: null # the share of eligible rows to poison; null: all target rows, or half with a trigger
boost: null # null: 1 / (server rate x the attackers' share)
alpha: 0.7 # the weight of the task's loss; the distance has the rest
