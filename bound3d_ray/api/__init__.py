from bound3d_ray.api.clouds import *  # noqa: F403
