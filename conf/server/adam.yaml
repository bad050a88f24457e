# @package _global_
# FedAdam: each coordinate's step is divided by its usual size.
server:
  _target_: grmp.federation.server.Adam
  beta1: 0.9
  beta2: 0.99
  tau: 0.001 # added to that size

federation:
  server_rate: 0.01 # about the longest step of one coordinate
