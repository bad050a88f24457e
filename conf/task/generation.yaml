# Text generation, with data=prompts or traffic: docs/generation.md
_target_: grmp.tasks.generation.task.Generation
response_tokens: 96 # the most in a response; model.max_tokens is the most in a prompt
field: null # the name of a field, such as rating in "rating = 4", that is to get the value target.destination
vocabulary: null # a number: a small model with a byte-pair tokenizer keeps only so many tokens, which makes it faster
