"""All that a store holds but its timings, for comparing two stores."""

from dataclasses import replace

from commodax.benchmark.store import Store


def read_store_contents(path):
    store = Store(path)
    return {
        (record.key, record.seed): (
            replace(record, created="", seconds={}, config={}),
            store.read_forecasts(record).to_pydict(),
            store.read_curves(record),
        )
        for record in store.read_records()
    }
