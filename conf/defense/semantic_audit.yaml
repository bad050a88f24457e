# Audits what each submitted model does on the server's rows: docs/audits.md
_target_: grmp.defenses.audit.semantic.SemanticAudit
heat_weight: 1.5 # of the heat maps in a fingerprint; 0 leaves per-class behaviour alone
record_text: false # true: records and the heat-map figure show one server row's tokens
response_floor: 4.0 # for a model that writes: the deviations by which a wrong phrase may grow more frequent
threshold:
  _target_: grmp.defenses.audit.verdict.Threshold
  floor: 1.5 # honest clients that lack a class reach errors of about this size
  margin: 3.0 # times the median error
outcome:
  _target_: grmp.defenses.audit.outcome.OutcomeCheck
  limit: 2.0 # standard errors by which the aggregate may confuse two classes more than the best model so far
