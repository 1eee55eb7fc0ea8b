# Labels, trains and predicts in about 12 minutes on 2 cores:
#   bound3d run configs/cpu.yaml --set data.root=FOLDER
data:
  root: data/s3dis
  classes: classes.txt
  truth: truth
  train_scenes: train.txt
  predict_scenes: val.txt
training:
  steps: 1800
workers:
  count: 2
  device: cpu
