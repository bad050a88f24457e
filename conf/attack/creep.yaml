# A slow attack: the honest mean, with the cue's embeddings at the end of the honest range. Give it many rounds.
_target_: grmp.attacks.creep.Creep
rows: 64 # victims for each round's gradient
