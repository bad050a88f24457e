name: cnn # two convolutions and two dense layers
learning_rate: 0.001
