"""`python -m harness.prepare` builds every third-party program now, so that no test has to wait for it."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from .java import PROGRAMS, java_command
from .services import fargo_program, javascript_program

if __name__ == "__main__":
    java_programs = [partial(java_command, program) for program in PROGRAMS]
    with ThreadPoolExecutor(max_workers=3) as pool:
        for job in [pool.submit(build) for build in (fargo_program, javascript_program, *java_programs)]:
            job.result()
