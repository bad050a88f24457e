# Down-weights updates along the main direction of spread, until little spread is left.
_target_: grmp.defenses.caf.CovarianceFilter
assumed_attackers: 2 # f
