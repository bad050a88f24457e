# The one update that lies closest to its n - f - 2 nearest others.
_target_: grmp.defenses.krum.Krum
assumed_attackers: 2 # f
power: 2 # of the distances that a score sums
