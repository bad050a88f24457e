# @package _global_
# The server sees only the sum: docs/privacy.md
privacy:
  _target_: grmp.federation.privacy.secure_sum.SecureSum
  quantiser:
    _target_: grmp.federation.privacy.secure_sum.Quantiser
    clip: 8.0 # each value, after scaling by rows / most_rows
    bits: 22
    modulus_bits: 32
    most_rows: 1000

threat:
  observes: global
