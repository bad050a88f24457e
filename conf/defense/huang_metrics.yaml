# The Multi-Metrics defense of Huang et al. 2023.
_target_: grmp.defenses.huang_metrics.HuangMetrics
kept: 0.3 # the share of the updates that is averaged, rounded down
