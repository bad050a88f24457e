# GRMP's payload at an honest length, undisguised: the control for every claim of evasion.
_target_: grmp.attacks.grmp.payload.Payload

goal: targeted # targeted: the keywords or the trigger of `target`; untargeted: raise the loss
optimise_payload: true # false: the update of training on flipped labels
within_range: false # true: every coordinate stays within the honest range
forecast: true # false: unseen honest updates are replaced by stand-ins, and not predicted
feedback: true # false: the attackers take their share of the rows for their share of the aggregate
distil: 0.9 # the share of a clean model's answer in the labels of the rows that are to stay as they are

search:
  _target_: grmp.attacks.grmp.search.Search
  batch_size: 48
  victim_share: 0.38 # of each batch; more gives a higher ASR and costs more accuracy on other rows
  neighbour_share: 0.32 # the source class's rows without a keyword
  cue_gain: 1.5 # scales the gradient of the keywords' or the trigger's embeddings
  word_gain: 1.0 # and that of other words'
  path_length: 6.0 # the sum of all strides, in units of the norm budget
  momentum: 0.9
  balance: true # false: the other rows' classes are as frequent as the attackers hold them
  vary: true # false: the attackers' rows as they are, and no new texts made of them
  twins: true # false: the neighbours are other rows, and not each batch's victims without their keywords
