# The coordinate-wise mean without the f largest and f smallest values.
_target_: grmp.defenses.trimmed_mean.TrimmedMean
assumed_attackers: 2 # f
share: null # a number: so large a share of the updates is trimmed at each end, in place of f
