# The poisoned update in the layers that matter to the target, and the honest one elsewhere.
_target_: grmp.attacks.layer_poisoning.LayerPoisoning
rate: null # the share of eligible rows to poison; null: all target rows, or half with a trigger
success: 0.8 # the share of the poisoned model's success that those layers must give
