# The published method alone: rays and rounds, with no fill.
# The authors' radii were metres at S3DIS's density; here they follow the point spacing.
fill:
  enabled: false
boundaries:
  band: 0.25
rays:
  count: 64
  pool: 320
  sampling: farthest
  reach: 2.0
  density_count: 5
  stop_short: 0.05
rounds:
  maximum: 8
  boundary_threshold: 0.86
  core_threshold: 0.88
model:
  regions: false
prediction:
  forest: 0
  passes: 4
