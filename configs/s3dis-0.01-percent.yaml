# S3DIS with 0.01% of the points labelled, tested on Area 5.
# NOT RUN by this project: it needs the full data set and GPUs. See docs/training.md.
# The paper publishes no schedule; this one follows CPCM, its closest baseline.
data:
  root: data/s3dis-full
  clicks: "0.01%"
  classes: classes.txt
  truth: truth
  train_scenes: areas-1-2-3-4-6.txt
  predict_scenes: area-5.txt
  out: bound3d-run/s3dis-0.01-percent
cloud:
  voxel: 0.03
model:
  backbone: minkunet34c
  voxel: 0.05
training:
  epochs: 180
  batch: 2
  crop_points: 200000
  optimizer: sgd
  learning_rate: 0.01
  weight_decay: 0.001
loss:
  ramp: 0.028  # 5 epochs
