from bound3d_ray.cli import main

main()
