"""Runs an array, and then a job that is evicted, saves and goes on."""
import pathlib
import subprocess
import time

import submitit


class Counter:
    def __init__(self):
        self.steps = 0

    def __call__(self):
        if self.steps > 0:
            return f"resumed with its steps after {submitit.JobEnvironment().cluster}'s signal"
        while True:
            self.steps += 1
            pathlib.Path("counting").touch()
            time.sleep(0.1)

    def checkpoint(self):
        return submitit.helpers.DelayedSubmission(self)


def square(number):
    return number * number, submitit.JobEnvironment().array_task_id


def start_counter():
    job = executor.submit(Counter())
    while not pathlib.Path("counting").exists():
        time.sleep(0.1)
    return job


executor = submitit.AutoExecutor(folder="logs")
executor.update_parameters(timeout_min=60, slurm_partition="guest", slurm_array_parallelism=2)
array = executor.map_array(square, [2, 3, 4])
print([job.result() for job in array])

evicted = start_counter()
subprocess.run(["srun", "--partition=owner", "true"], check=True)
print(evicted.result())

pathlib.Path("counting").unlink()
interrupted = start_counter()
interrupted._interrupt(timeout=False)
print(interrupted.result())
print(array[1].get_info(mode="force")["State"])
