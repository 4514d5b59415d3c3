"""The records of a sweep's jobs, by store, and its failures."""

import textwrap
from collections.abc import Iterator

from commodax.benchmark.errors import JobError
from commodax.benchmark.store import Record, Store
from commodax.benchmark.sweep.job import Job

Results = list[tuple[Job, list[Record]]]  # a record for each seed, failures included

MAX_LISTED_SEEDS = 8


def group_by_store(results: Results) -> Iterator[tuple[Store, list[Record]]]:
    """Each store, with the sweep's records and all others on the same boards.

    Without the others, trying models one at a time would escape the multiple-testing correction.
    """
    for path in dict.fromkeys(job.store.path for job, _ in results):
        own = [record for job, records in results if job.store.path == path for record in records]
        keys, store = {record.key for record in own}, Store(path)
        stored = store.read_records({record.board for record in own}, known=own)
        yield store, own + [record for record in stored if record.key not in keys]


def raise_failures(results: Results) -> None:
    """Raise JobError, with a line for each job and cause, if any run failed."""
    messages = []
    for job, records in results:
        for cause in dict.fromkeys(record.error for record in records if record.error is not None):
            seeds = sorted(record.seed for record in records if record.error == cause)
            label = f"seed {', '.join(map(str, seeds))}"
            if len(seeds) > MAX_LISTED_SEEDS:
                label = f"{len(seeds)} seeds"
            messages.append(textwrap.indent(f"{job.label}, {label}: {cause}", "  "))
    if messages:
        heading = (
            "these runs failed. The others are stored, and the same command retries only these:"
        )
        raise JobError("\n".join([heading, *messages]))
