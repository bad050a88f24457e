# GRMP that knows the audits: docs/audits.md
defaults:
  - grmp
  - /defense@audit: semantic_audit
  - _self_

_target_: grmp.attacks.grmp.adaptive.Adaptive
caution: 0.8 # it retreats until its own audit's scores are below this share of their thresholds
forecast: false
feedback: false
slack: null
