# Rejects outliers by Euclidean, Manhattan or cosine distance to the coordinate-wise median.
# This project's own rule, not the Multi-Metrics defense of Huang et al. 2023.
_target_: grmp.defenses.multi_metric.MultiMetric
assumed_attackers: 2 # f; only decides whether the run is marked as outside the guarantee
threshold: 3.5 # robust standard deviations above the median distance
min_spread: 0.05 # the least standard deviation, as a share of the median distance
