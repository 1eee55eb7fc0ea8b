# Searches the settings of training. A quarter of the training scenes is held out to score on:
#   bound3d tune configs/tune-training.yaml --set data.root=FOLDER
data:
  root: data/s3dis
  classes: classes.txt
  train_scenes: train.txt
training:
  steps: 1800
search:
  trials: 20
  space:
    training.learning_rate: {low: 0.0005, high: 0.03, log: true}
    training.weight_decay: {low: 0.001, high: 0.3, log: true}
    loss.class_balance: {low: 0, high: 1}
    model.voxel: [0.06, 0.08, 0.12]
