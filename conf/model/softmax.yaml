name: softmax # regression on the pixels
learning_rate: 0.01
