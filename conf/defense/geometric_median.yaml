# The point with the least sum of distances to the updates, by row count.
_target_: grmp.defenses.geometric_median.GeometricMedian
assumed_attackers: 2 # f; only decides whether the run is marked as outside the guarantee
smoothing: 1.0e-6 # the least distance in a step, as a share of the majority's radius
max_iterations: 1000 # it stops earlier once the weights have settled
floor: null # a number: that is the least distance, and the steps start at 0
