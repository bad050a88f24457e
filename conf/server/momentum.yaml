# FedAvgM: the steps keep some of their speed.
_target_: grmp.federation.server.Momentum
momentum: 0.9
