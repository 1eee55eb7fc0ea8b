# ScanNet v2 with 0.1% of the points labelled, tested on its validation scenes.
# NOT RUN by this project: it needs the full data set and GPUs. See docs/training.md.
# The paper publishes no schedule; this one follows CPCM, its closest baseline.
data:
  root: data/scannet-full
  clicks: "0.1%"
  classes: classes.txt
  truth: truth
  train_scenes: scannetv2_train.txt
  predict_scenes: scannetv2_val.txt
  out: bound3d-run/scannet-0.1-percent
cloud:
  voxel: 0.02
model:
  backbone: minkunet34c
  voxel: 0.02
training:
  epochs: 180
  batch: 2
  crop_points: 200000
  optimizer: sgd
  learning_rate: 0.01
  weight_decay: 0.001
loss:
  ramp: 0.028  # 5 epochs
