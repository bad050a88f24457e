# The mean of the n - f updates that Krum ranks best.
_target_: grmp.defenses.multi_krum.MultiKrum
assumed_attackers: 2 # f
power: 2 # of the distances that a score sums
