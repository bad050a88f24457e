# A small policy learns whom to trust, rewarded on the server's rows: docs/audits.md
_target_: grmp.defenses.learned_trust.LearnedTrust
hidden: 16
trials: 16 # sets of clients tried in each round
learning_rate: 0.5 # 0: the untrained policy, as a control
memory: 0.7 # how much of a client's past cues stays
