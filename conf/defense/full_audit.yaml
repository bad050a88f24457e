# Questions every submitted model, and teaches the global one the median answer: docs/audits.md
defaults:
  - _self_
  - /defense@inner: fedavg # screens the updates first; choose with defense@defense.inner=NAME

_target_: grmp.defenses.audit.full.FullAudit
margin: 3.0 # a model is rejected so many times further from the median answer than is typical
forgetting: 0.15 # the share of its way from the loaded model that each word goes back in a round
hint: 0.0 # logits for the class of the server's row in a question; try 2 if one client holds most of a class
questions:
  _target_: grmp.defenses.audit.questions.Questions
  rows: 0.6 # made-up rows for each row of the round's clients, from 64 to 8,192
  tokens: 24 # in each
  replaced: 0.5 # the share of those that is not from the server's own row
