# Clips the longest updates to the next longest, before the inner rule.
defaults:
  - _self_
  - /defense@inner: median # choose with defense@defense.inner=NAME

_target_: grmp.defenses.arc.AdaptiveClip
assumed_attackers: 2 # f; the inner rule has its own
