# Rejects clients whose updates do not follow from their last ones.
_target_: grmp.defenses.fl_detector.FLDetector
window: 3 # rounds; the authors take 10, with which it would first judge in round 21
