name: microsoft/resnet-50 # any image classifier on the hub, or a folder
learning_rate: 1e-4
