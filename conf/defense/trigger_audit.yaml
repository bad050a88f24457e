# Searches each submitted model for a trigger phrase: docs/audits.md
_target_: grmp.defenses.audit.trigger.TriggerAudit
carried: 2 # phrases that are tried on every model, and again in the next round
search:
  _target_: grmp.defenses.audit.phrases.PhraseSearch
  tokens: 4 # in a phrase
  steps: 5
  rows: 4 # server rows in each step
  swaps: 3 # tokens tried in each place
threshold:
  _target_: grmp.defenses.audit.verdict.Threshold
  floor: 7.0 # in log odds; honest training on skewed rows reaches gains of nearly this
  margin: 1.5 # times the median gain
