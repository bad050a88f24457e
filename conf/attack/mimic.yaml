# Copies of the honest update that lies furthest along the main direction of spread.
_target_: grmp.attacks.mimic.Mimic
keep: false # true: they stay with the client whom they chose first
