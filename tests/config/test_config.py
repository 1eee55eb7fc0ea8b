import re
from dataclasses import asdict
from pathlib import Path

import pytest
import yaml

from bound3d_ray.clicks.budgets import parse_budget
from bound3d_ray.config.loading import Config, dump_config, flatten, load_config
from bound3d_ray.errors import UsageError

ROOT = Path(__file__).parents[2]


def test_set_wins_over_the_file_and_the_result_loads_again(tmp_path):
    (tmp_path / "a.yaml").write_text("\ufeffrays:\r\n  count: 8\r\n  pool: 9\r\nfill:\r\n")
    config = load_config(f"{tmp_path}/a.yaml", ["rays.count=4", "cloud.voxel=2e-2"])
    assert (config.rays.count, config.rays.pool, config.cloud.voxel) == (4, 9, 0.02)
    (tmp_path / "b.yaml").write_text(dump_config(config))
    assert load_config(f"{tmp_path}/b.yaml") == config


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("rays.cuont=3", "did you mean 'rays.count'"),
        ("voxel=0.05", "did you mean 'cloud.voxel'"),
        ("rays.count", "key=value"),
        ("rays.count=many", "rays.count='many'"),
        ("rays.sampling=best", "'farthest' or 'random'"),
        ("cloud.voxel=0", "greater than or equal to 0.005"),
        ("cloud.patch_contrast=.inf", "finite"),
        ("rounds.boundary_threshold=0.99", "must not exceed core_threshold"),
    ],
)
def test_a_wrong_setting_is_explained(override, message):
    with pytest.raises(UsageError, match=message):
        load_config(None, [override])


def test_the_papers_config_has_no_fill():
    config = load_config(str(ROOT / "configs/paper.yaml"))
    assert (config.fill.enabled, config.rays.count) == (False, 64)


@pytest.mark.parametrize("file", sorted((ROOT / "configs").glob("s*.yaml")), ids=lambda f: f.stem)
def test_the_protocols_load_and_name_a_budget(file):
    config = load_config(str(file))
    assert parse_budget(config.data.clicks)
    assert config.data.train_scenes != config.data.predict_scenes


def test_stored_settings_lose_to_the_users_and_a_budget_may_be_a_number():
    config = load_config(
        None, ["rays.count=4", "data.clicks=20"], {"rays": {"count": 9, "pool": 7}}
    )
    assert (config.rays.count, config.rays.pool, config.data.clicks) == (4, 7, "20")


def test_the_manual_lists_every_setting_with_its_default():
    rows = re.findall(r"^\| `(\S+)` \| `(\S+)` \|", (ROOT / "docs/settings.md").read_text(), re.M)
    assert {key: yaml.safe_load(value) for key, value in rows} == dict(flatten(asdict(Config())))


def test_a_config_as_people_save_it_gives_the_same_settings(tmp_path):
    (tmp_path / "a.yaml").write_text("```yaml\nscans:\n\tunits:\xa0MM\ndata:\n\tout: Runs\n```\n")
    config = load_config(str(tmp_path / "a.yaml"), ["rays.sampling=Random"])
    assert (config.scans.units, config.rays.sampling, config.data.out) == ("mm", "random", "Runs")


def test_a_section_given_twice_is_joined_but_a_setting_has_one_value(tmp_path):
    file = tmp_path / "a.yaml"
    file.write_text("rays:\n  count: 8\nseed: 3\nrays:\n  pool: 9\n  count: 8\nrays:\n")
    config = load_config(str(file))
    assert (config.rays.count, config.rays.pool, config.seed) == (8, 9, 3)
    file.write_text("rays:\n  count: 8\nrays:\n  count: 9\n")
    with pytest.raises(UsageError, match="line 4 sets 'count' again"):
        load_config(str(file))
