name: EleutherAI/pythia-14m
max_tokens: 128
learning_rate: 2e-4
