# @package _global_
# The server sees inner products, and then one weighted sum: docs/privacy.md
privacy:
  _target_: grmp.federation.privacy.gram.Gram
  fewest: 2 # a sum of fewer clients is refused
  encrypted: false # true: on CKKS ciphertexts, with the extra `encryption`

threat:
  observes: global
