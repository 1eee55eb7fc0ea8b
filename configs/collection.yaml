# Labels every scan below data.root from its clicks, trains on them all, and predicts them:
#   bound3d run configs/collection.yaml --set data.root=s3://BUCKET/rooms --set data.out=s3://BUCKET/results
data:
  scans: scans
  clicks: clicks
