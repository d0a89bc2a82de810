"""Computes on every worker of the scheduler in DASK_SCHEDULER_ADDRESS, and prints the result and who had which GPUs."""
import os

from distributed import Client


def gpus():
    return os.environ["CLUSTERCTL_ROLE"] + ":" + str(os.environ["CLUSTERCTL_GPU_IDS"].count("GPU-"))


with Client(timeout=120) as client:
    client.wait_for_workers(4)
    squares = client.map(lambda number: number * number, range(100))
    print("sum", sum(client.gather(squares)), client.run_on_scheduler(gpus), *client.run(gpus).values())
