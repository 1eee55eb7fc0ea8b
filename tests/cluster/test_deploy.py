"""The files for AWS and Kubernetes, as far as they can be checked without either."""

import copy
import json
import re
from contextlib import closing

import pytest
import ray
import yaml
from ray.autoscaler._private.kuberay import node_provider
from ray.autoscaler._private.util import prepare_config, validate_config

from bound3d_ray.cluster import autoscaler
from bound3d_ray.config.loading import load_config
from tests.commands import label_arguments, table
from tests.minio import wait_for
from tests.nodes import ROOT, Nodes, ended

AWS, STACK, RAYJOB, RUNTIME = (
    yaml.safe_load((ROOT / name).read_text())
    for name in (
        "cluster.yaml",
        "deploy/aws-stack.yaml",
        "deploy/rayjob.yaml",
        "jobs/runtime-env.yaml",
    )
)
PINNED_RAY = re.search(r"^RAY \?= (\S+)", (ROOT / "Makefile").read_text(), re.M)[1]


def properties(kind):
    return [
        resource["Properties"]
        for resource in STACK["Resources"].values()
        if resource["Type"].endswith(kind)
    ]


def test_the_aws_cluster_is_valid_pinned_and_closed(monkeypatch):
    monkeypatch.chdir(ROOT)
    config = prepare_config(copy.deepcopy(AWS))  # with Ray's defaults filled in
    validate_config(config)
    text = json.dumps(config)
    assert set(re.findall(r"rayproject/ray:([\d.]+)-", text)) == {PINNED_RAY}
    assert not re.search(
        r"0\.0\.0\.0|ray-wheels|latest(?!\")", text + json.dumps(properties("Group"))
    )
    assert config["auth_mode"] == "token"
    assert all((ROOT / source).exists() for source in config["file_mounts"].values())

    [template], [group] = properties("LaunchTemplate"), properties("SecurityGroup")
    assert [rule["CidrIp"] for rule in group["SecurityGroupIngress"]] == [
        {"Fn::Sub": "${AdminAddress}/32"}
    ]
    profiles = {resource["InstanceProfileName"] for resource in properties("InstanceProfile")}
    for name, kind in config["available_node_types"].items():
        node, is_head = kind["node_config"], name == config["head_node_type"]
        assert node["LaunchTemplate"]["LaunchTemplateName"] == template["LaunchTemplateName"]
        assert node["IamInstanceProfile"]["Name"] in profiles
        assert (not kind["resources"]["CPU"], "InstanceMarketOptions" not in node) == (
            is_head,
            is_head,
        )
    assert sum(node.get("GPU", 0) for node in autoscaler.workers_of(config)) == 4


def test_kuberays_autoscaler_and_the_job_read_the_same_nodes_from_the_rayjob(monkeypatch, tmp_path):
    spec = RAYJOB["spec"]["rayClusterSpec"]
    described = {"metadata": {"name": "ours", "namespace": "here"}, "spec": spec}

    class Api:
        def __init__(self, namespace):
            self.get = {"here": {"rayclusters/ours": described}}[namespace].get

    (tmp_path / "namespace").write_text("here")
    monkeypatch.setattr(autoscaler, "_NAMESPACE_FILE", tmp_path / "namespace")
    monkeypatch.setattr(node_provider, "KubernetesHttpApiClient", Api)
    config = autoscaler._from_kubernetes("ours")  # Ray validates it on the way
    nodes = autoscaler.workers_of(config)
    assert (len(nodes), nodes[0]) == (20, {"CPU": 15, "memory": 40 << 30})
    assert nodes[-1]["GPU"] == 1
    assert not config["available_node_types"][config["head_node_type"]]["resources"].get("CPU")
    assert (spec["rayVersion"], spec["authOptions"]) == (PINNED_RAY, {"mode": "token"})

    _, script, file, *overrides = (
        RAYJOB["spec"]["entrypoint"].replace("/opt/bound3d", str(ROOT)).split()
    )
    assert (ROOT / script).exists()
    assert load_config(file, overrides[1::2]).data.out.startswith("s3://")


def test_the_runtime_environment_is_valid_and_the_image_finds_its_files():
    assert len(ray.runtime_env.RuntimeEnv(**RUNTIME).pip_config()["packages"]) == 2
    assert not re.search(r"^ray\b", (ROOT / "requirements.lock").read_text(), re.M)
    sent = (ROOT / ".dockerignore").read_text().split()
    for line in re.findall(r"^COPY (?:--\S+ )?(.*) \S+$", (ROOT / "Dockerfile").read_text(), re.M):
        assert all((ROOT / source).exists() and f"!{source}" in sent for source in line.split())


@pytest.fixture
def autoscaled(s3_environment, tmp_path):
    """The real autoscaler, whose nodes are processes. Their kinds are those of cluster.yaml."""
    from ray.autoscaler._private.fake_multi_node import node_provider as fake

    worker = {"max_workers": 2, "node_config": {}}
    kinds = {
        fake.FAKE_HEAD_NODE_TYPE: worker | {"resources": {}, "max_workers": 0},
        "cpu": worker | {"resources": {"CPU": 1}},
        "gpu": worker | {"resources": {"CPU": 1, "GPU": 1}},
    }
    nodes = Nodes(
        "127.0.0.1",
        f"--autoscaling-config={tmp_path}/fake.yaml",
        RAY_FAKE_CLUSTER="1",
        RAY_enable_autoscaler_v2="1",  # as under `ray up`
        RAY_CLOUD_INSTANCE_ID=fake.FAKE_HEAD_NODE_ID,
        RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES="200000000",
        AUTOSCALER_UPDATE_INTERVAL_S="1",
    )
    provider = {
        "type": "external",
        "module": f"{fake.__name__}.FakeMultiNodeProvider",
        "gcs_address": f"127.0.0.1:{nodes.port}",
        "launch_multiple": True,
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
    }
    config = prepare_config(copy.deepcopy(AWS)) | {"provider": provider, "docker": {}, "auth": {}}
    config |= {"available_node_types": kinds, "head_node_type": fake.FAKE_HEAD_NODE_TYPE}
    config |= {"file_mounts": {}, "max_workers": 4, "idle_timeout_minutes": 0.1}
    del config["auth_mode"]  # only `ray up` reads it, and the oldest Ray's schema lacks it
    validate_config(config)
    (tmp_path / "fake.yaml").write_text(json.dumps(config))
    nodes.install_code()
    with closing(nodes):
        yield nodes.start()


@pytest.mark.services
def test_a_job_grows_the_cluster_from_nothing_and_it_shrinks_again(
    autoscaled, generated, clean, tmp_path
):
    def workers():
        raylets = autoscaled.processes(f"{ray.__path__[0]}/core/src/ray/raylet")
        return sorted(
            filter(None, (raylet.environ().get("RAY_NODE_TYPE_NAME") for raylet in raylets))
        )

    assert workers() == []
    autoscaled.close_gates("plain", "site/deep")
    job = autoscaled.submit(*label_arguments(generated, out=tmp_path / "out"))
    with autoscaled.held_at("plain"), autoscaled.held_at("site/deep"):
        assert workers() == ["cpu", "cpu"]
    ran = ended(job)
    assert ran.status == 0, ran.out
    assert "Waiting for the autoscaler" in ran.out
    for scene in ("filmed", "plain", "site/deep"):
        assert table(tmp_path / "out", scene) == table(clean, scene)
    wait_for(lambda: not workers())
