# Searches the settings of propagation, on held-out clicks or with --truth:
#   bound3d tune configs/tune-labels.yaml --set data.root=FOLDER
data:
  root: data/s3dis
  classes: classes.txt
  train_scenes: train.txt
search:
  trials: 40
  min_purity: 95  # mIoU alone would trade purity for coverage
  space:
    fill.reach: {low: 0.3, high: 10, log: true}
    fill.likeness: {low: 0, high: 3}
    rays.count: [0, 8, 32]
    rounds.maximum: {low: 1, high: 5}
    rounds.boundary_threshold: {low: 0.3, high: 0.99}
    rounds.core_threshold: {low: 0.3, high: 0.99}
