# Learns the parts of about a hundred shapes in a few minutes on one core:
#   bound3d parts run configs/parts-cpu.yaml --set data.root=FOLDER
data:
  root: data/cars
  classes: classes.txt
  truth: truth
  train_scenes: train.txt
  predict_scenes: val.txt
  out: bound3d-run/parts
model:
  backbone: bagnet
parts:
  epochs: 21
  batch: 4
  learning_rate: 0.008
  halve_every: 3
  voxel: 0.018
