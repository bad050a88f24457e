# The majority cluster of models by direction, clipped to the median norm, plus noise.
_target_: grmp.defenses.flame.Flame
assumed_attackers: 2 # f; only decides whether the run is marked as outside the guarantee
noise: 0.001 # the standard deviation on each coordinate, as a share of the median norm
clusters: models # models: the global weights plus each update, as published; updates: the updates alone
