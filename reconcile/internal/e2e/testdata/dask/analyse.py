"""Computes on every worker of the scheduler in argv[1], and prints the result and who had which GPUs."""
import os
import sys

from distributed import Client


def gpus():
    return os.environ["CLUSTERCTL_ROLE"] + ":" + str(len(os.environ["CLUSTERCTL_GPU_IDS"].split(",")) if os.environ["CLUSTERCTL_GPU_IDS"] else 0)


with Client(sys.argv[1], timeout=120) as client:
    client.wait_for_workers(4)
    squares = client.map(lambda number: number * number, range(100))
    print("sum", sum(client.gather(squares)), client.run_on_scheduler(gpus), *client.run(gpus).values())
