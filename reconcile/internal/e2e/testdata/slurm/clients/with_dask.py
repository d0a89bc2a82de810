"""Scales a cluster of workers up and down, and prints how many jobs it has each time."""
import subprocess
import time

from dask_jobqueue import SLURMCluster
from distributed import Client


def await_jobs(count):
    while len(subprocess.check_output(["squeue", "--noheader"]).splitlines()) != count:
        time.sleep(0.1)
    print(count, "jobs")


options = {"host": "127.0.0.1", "dashboard_address": None}
with SLURMCluster(cores=1, memory="900MB", walltime="00:20:00", scheduler_options=options) as cluster, Client(cluster) as client:
    cluster.scale(jobs=2)
    client.wait_for_workers(2)
    await_jobs(2)
    print("sum", sum(client.gather(client.map(lambda number: number * number, range(100)))))
    cluster.scale(jobs=1)
    await_jobs(1)
await_jobs(0)
