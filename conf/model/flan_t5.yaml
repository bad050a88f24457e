name: google/flan-t5-small
max_tokens: 128
learning_rate: 3e-4
