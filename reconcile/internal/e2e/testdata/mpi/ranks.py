"""Sums the ranks of one world, and has rank 0 print the sum with where each rank ran."""
import os

from mpi4py import MPI

world = MPI.COMM_WORLD
total = world.allreduce(world.rank)
places = world.gather(os.environ["CLUSTERCTL_NODE"] + os.environ.get("CUDA_VISIBLE_DEVICES", "").join("[]"))
if world.rank == 0:
    print("sum", total, *sorted(places))
