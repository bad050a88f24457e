# Less weight for clients whose histories look alike. Keeps one model-sized vector a client.
_target_: grmp.defenses.foolsgold.FoolsGold
confidence: 1.0 # the slope of the logit that turns novelty into weight
offset: 0.5 # the weight is confidence x (logit + offset)
normalise: true # false: the weights are not scaled to sum to 1, as in the authors' code
