# ShapeNet-Part with the recipe of the BAGNet paper:
#   bound3d parts run configs/parts-shapenet.yaml --set data.root=FOLDER
# NOT RUN by this project: it needs the full data set and a GPU. See docs/parts.md.
# The paper names no optimizer and no length; Adam runs until the rate has reached its floor.
data:
  root: data/shapenetcore_partanno_segmentation_benchmark_v0_normal
  scans: ""  # the root itself
  train_scenes: train_test_split/shuffled_train_file_list.json
  predict_scenes: train_test_split/shuffled_test_file_list.json
  out: bound3d-run/shapenet-part
model:
  backbone: bagnet-paper
parts:
  epochs: 300
  batch: 16
  learning_rate: 0.001
  halve_every: 40
  least_rate: 0.00001
