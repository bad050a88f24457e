# Image classification, with data=images and model=softmax, cnn or resnet.
_target_: grmp.tasks.images.task.ImageClassification
mean: 0.0 # softmax and cnn read (pixel - mean) / std, where pixels run from 0 to 1
std: 1.0
