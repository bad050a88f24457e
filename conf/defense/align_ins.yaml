# Rejects updates that are oddly aligned with the model or with the majority's signs.
_target_: grmp.defenses.align_ins.AlignIns
largest: 0.3 # the share of coordinates whose signs are compared
radius: 1.0 # standard deviations from the median
