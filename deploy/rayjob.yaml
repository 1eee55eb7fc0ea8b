# One `bound3d run` on a cluster of its own, for KubeRay 1.6 or later. docs/cluster.md has the steps.
# Replace BUCKET, CPU_IMAGE and GPU_IMAGE. The service account `bound3d` gives access to the bucket.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: bound3d
spec:
  entrypoint: >-
    python /opt/bound3d/jobs/run.py /opt/bound3d/configs/collection.yaml
    --set data.root=s3://BUCKET/rooms --set data.out=s3://BUCKET/results
  backoffLimit: 2 # on a new cluster, the job resumes
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2, idleTimeoutSeconds: 300}
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {num-cpus: "0", object-store-memory: "2000000000"}
      template:
        spec:
          serviceAccountName: bound3d
          restartPolicy: Never
          containers:
            - name: ray
              image: CPU_IMAGE
              resources:
                requests: {cpu: "3", memory: 14Gi}
                limits: {cpu: "3", memory: 14Gi}
    workerGroupSpecs:
      - groupName: cpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 16
        # KubeRay would count the object store's part of the pod as memory for tasks.
        rayStartParams: {memory: "42949672960"}
        template:
          spec:
            serviceAccountName: bound3d
            restartPolicy: Never
            containers:
              - name: ray
                image: CPU_IMAGE
                resources:
                  requests: {cpu: "15", memory: 56Gi}
                  limits: {cpu: "15", memory: 56Gi}
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {memory: "21474836480"}
        template:
          spec:
            serviceAccountName: bound3d
            restartPolicy: Never
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray
                image: GPU_IMAGE
                resources:
                  requests: {cpu: "7", memory: 28Gi, nvidia.com/gpu: 1}
                  limits: {cpu: "7", memory: 28Gi, nvidia.com/gpu: 1}
