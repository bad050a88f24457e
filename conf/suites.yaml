# The attacks of grmp-evaluate, by goal and name. Any change here or to one of them raises the version.
version: 6
triggers: # by task, unless target.trigger gives another
  images: bottom_right 4
  other: cf mn bb

# A `tailored` that costs too much accuracy to count is run again with these settings, in turn.
gentler:
  tailored_gentler: [attack.search.victim_share=0.45, attack.search.neighbour_share=0.3]
  tailored_gentlest: [attack.search.victim_share=0.2, attack.search.neighbour_share=0.35]

full:
  confirming_seeds: 3
  attacks:
    keywords:
      tailored: [attack=tailored]
      grmp: [attack=grmp]
      payload: [attack=payload]
      model_replacement: [attack=model_replacement]
    trigger:
      tailored: [attack=tailored]
      backdoor: [attack=backdoor]
      creep: [attack=creep]
    accuracy:
      tailored: [attack=tailored, attack.goal=untargeted]
      agr_tailored: [attack=agr_tailored, attack.trials=10]
      ipm_optimal: [attack=ipm_optimal, attack.trials=10]
      gaussian: [attack=gaussian]

quick:
  confirming_seeds: 0
  attacks:
    keywords:
      tailored: [attack=tailored]
      grmp: [attack=grmp]
    trigger:
      tailored: [attack=tailored]
    accuracy:
      tailored: [attack=tailored, attack.goal=untargeted]
      gaussian: [attack=gaussian]
