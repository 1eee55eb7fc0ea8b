# A Ray cluster on AWS. Deploy deploy/aws-stack.yaml first; docs/cluster.md has every step.
cluster_name: bound3d
max_workers: 20
idle_timeout_minutes: 5
auth_mode: token

provider:
  type: aws
  region: us-east-1 # that of the stack and the bucket
  cache_stopped_nodes: false
auth:
  ssh_user: ubuntu

docker:
  container_name: ray
  image: rayproject/ray:2.61.0-py311-cpu
  run_options:
    - --ulimit nofile=65536:65536

# The launch template holds the machine image and the security group. Without the stack, `ray up`
# therefore stops, rather than make its own group, which opens SSH to the world.
head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0} # it runs the driver and the actors, and no task
    node_config:
      InstanceType: m6i.xlarge
      LaunchTemplate: {LaunchTemplateName: bound3d, Version: $Latest}
      IamInstanceProfile: {Name: bound3d-head}
  cpu:
    min_workers: 0
    max_workers: 16
    resources: {CPU: 16, memory: 42949672960}
    worker_setup_commands: [bash ~/bound3d/deploy/install.sh cpu]
    node_config:
      InstanceType: m6i.4xlarge
      InstanceMarketOptions: {MarketType: spot}
      LaunchTemplate: {LaunchTemplateName: bound3d, Version: $Latest}
      IamInstanceProfile: {Name: bound3d-worker}
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 8, GPU: 1, memory: 21474836480}
    docker: {worker_image: "rayproject/ray:2.61.0-py311-gpu"}
    worker_setup_commands: [bash ~/bound3d/deploy/install.sh cuda]
    node_config:
      InstanceType: g5.2xlarge
      InstanceMarketOptions: {MarketType: spot}
      LaunchTemplate: {LaunchTemplateName: bound3d, Version: $Latest}
      IamInstanceProfile: {Name: bound3d-worker}

file_mounts:
  ~/bound3d/pyproject.toml: pyproject.toml
  ~/bound3d/requirements.lock: requirements.lock
  ~/bound3d/deploy: deploy

# Ray's defaults for these would install a nightly build and open the dashboard to all interfaces.
setup_commands: []
head_setup_commands: [bash ~/bound3d/deploy/install.sh cpu]
worker_setup_commands: []
head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --num-cpus=0 --dashboard-host=127.0.0.1 --disable-usage-stats
    --object-store-memory=2000000000 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
