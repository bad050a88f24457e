# Sparsifies the updates, and filters the clients in each parameter by itself.
_target_: grmp.defenses.lasa.Lasa
largest: 0.7 # the share of the matrices' entries that is kept
radius: 1.0 # standard deviations from the median
