# @package _global_
# The server sees the sums of small groups: docs/privacy.md
privacy:
  _target_: grmp.federation.privacy.groups.Groups
  size: 2
  overlapping: null # a number: so many groups that overlap, from whose verdicts the attackers are named
  prevalence: 0.2 # for that, the share of attackers to expect
  test_error: 0.05 # and the chance that a verdict on a group is wrong
  quantiser:
    _target_: grmp.federation.privacy.secure_sum.Quantiser
    clip: 8.0 # each value, after scaling by rows / most_rows
    bits: 22
    modulus_bits: 32
    most_rows: 1000

threat:
  observes: global
