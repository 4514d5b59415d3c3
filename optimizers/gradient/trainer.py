"""The host side of training: runs the compiled loop on blocks of seeds, about a second a call."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from commodax.optimizers.errors import DataError
from commodax.optimizers.gradient.checkpoints import Checkpoint, Checkpoints
from commodax.optimizers.gradient.cost import estimate_cost
from commodax.optimizers.gradient.epochs import (
    MAX_CHUNK_EPOCHS,
    Limits,
    Loop,
    Objective,
    PaddedRows,
    State,
    Weights,
)
from commodax.optimizers.gradient.settings import Training
from commodax.optimizers.runtime import progress
from commodax.optimizers.runtime.batching import (
    check_memory,
    choose_device,
    get_cpu_count,
    get_target_devices,
    is_single_cpu,
    map_in_batches,
    map_seeds,
)
from commodax.optimizers.runtime.compilation import WIDE_VECTORS, use_matmul_precision
from commodax.optimizers.runtime.memory import count_bytes, get_peak_bytes
from commodax.optimizers.runtime.merging import merge_call, stack_trees

CHUNK_SECONDS = 1.0
MIN_CAPACITY = 2048
NO_WEIGHTS = Weights(None, None)  # replaces the parts of a state that stay on the device
CPU_BYTES_PER_SECOND = 3e9  # of activations, on one core, as measured for LSTMs and METL
ACCELERATOR_STEP_SECONDS = 1e-3  # for a few seeds, a step is bound by kernel launches

# Each core already has a seed. Intra-op threads would cost more than they gain, and would make
# the rounding of sums depend on the thread count.
SINGLE_THREADED = {
    "xla_cpu_multi_thread_eigen": False,
    "xla_cpu_enable_concurrency_optimized_scheduler": False,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}
jit_single_threaded = partial(
    jax.jit, static_argnums=0, compiler_options=SINGLE_THREADED | WIDE_VECTORS
)


class TrainingResult(NamedTuple):
    """NumPy arrays with a row for each seed."""

    weights: Weights  # NaN for a seed that diverged
    validation_loss: np.ndarray  # of those weights; the training loss if nothing was held out
    epochs: np.ndarray  # the number of completed epochs
    curves: np.ndarray  # (seeds, epochs, 2): training and validation loss, NaN after the last


def train_seeds(
    objective: Objective,
    rows: Any,
    validation: Any | None,
    training: Training,
    *,
    seeds: Sequence[int],
    early_stopping: bool = False,
    checkpoints: Path | None = None,
) -> TrainingResult:
    """Minimize `objective`'s mean error over `rows`, a tree of arrays, once for each seed.

    Early stopping, the plateau schedule and keeping the best epoch apply if there are
    `validation` rows.
    """
    has_validation = validation is not None
    stops_early = early_stopping and has_validation
    plateau = training.plateau_patience if has_validation else None
    schedule = (training.plateau_factor, plateau) if plateau else None
    loop = Loop(objective, training.batch, training.resolve_optimizer(), schedule)
    padded_rows = _pad_rows(rows)
    patience = (
        training.get_patience_epochs(int(padded_rows.length)) if stops_early else training.epochs
    )
    limits = Limits(
        np.float32(training.learning_rate), np.int32(training.epochs), np.int32(patience)
    )
    arguments = _Arguments(padded_rows, _pad_rows(validation) if has_validation else None, limits)
    keep_best = stops_early or (training.keep_best and has_validation)
    program = _Program(loop, training.epochs, training.precision, keep_best)
    with progress.track_stage("training", len(seeds) * training.epochs) as advance:
        request = _Request(arguments, seeds, Checkpoints(checkpoints), advance)
        merged = merge_call(program, arguments, request, len(seeds), program.run_merged)
        return merged or program.run_alone(request)


class _Arguments(NamedTuple):
    """What one job's seeds share. Jobs that differ only in these values can be trained together."""

    rows: PaddedRows
    validation: PaddedRows | None
    limits: Limits


class _Request(NamedTuple):
    arguments: _Arguments
    seeds: Sequence[int]
    checkpoints: Checkpoints
    advance: Callable[[float], None]


class _Block(NamedTuple):
    seed_words: Any  # (width, 2)
    request_indices: Any  # (width,)


@dataclass(frozen=True)
class _Program:
    """The settings that requests must share to run together."""

    loop: Loop
    epochs: int
    precision: str
    keep_best: bool

    def run_alone(self, request: _Request) -> TrainingResult:
        with self._choose_device([request]):
            return self._train_requests([request])

    def run_merged(self, requests: list[_Request]) -> list[TrainingResult] | None:
        """None if a CPU would finish them sooner."""
        with self._choose_device(requests):
            if is_single_cpu():
                return None
            result = self._train_requests(requests)
        bounds = accumulate((len(request.seeds) for request in requests), initial=0)
        return [jax.tree.map(itemgetter(slice(*pair)), result) for pair in pairwise(bounds)]

    def _choose_device(self, requests: list[_Request]) -> AbstractContextManager[None]:
        cost = estimate_cost(self.loop, _get_zero_row(requests[0].arguments.rows))
        step_count = self.epochs * max(_count_batches(self.loop, each) for each in requests)
        round_count = math.ceil(sum(len(each.seeds) for each in requests) / get_cpu_count())
        cpu_seconds = step_count * round_count * cost.activation_bytes / CPU_BYTES_PER_SECOND
        return choose_device(cpu_seconds, step_count * ACCELERATOR_STEP_SECONDS)

    def _train_requests(self, requests: list[_Request]) -> TrainingResult:
        loop, arguments = self.loop, requests[0].arguments
        cost = estimate_cost(loop, _get_zero_row(arguments.rows))
        # The state exists before and after a call, and each activation has a gradient.
        seed_bytes = 2 * (cost.state_bytes + cost.activation_bytes)
        subject = f"a network of {cost.weight_count:,} weights with train.batch={loop.batch_size:,}"
        check_memory(seed_bytes, subject)
        if len(requests) > 1:
            arguments = stack_trees([request.arguments for request in requests])
        trainer = _BlockTrainer(self, requests, jax.device_put(arguments), cost.step_flops)
        seeds = np.array([seed for request in requests for seed in request.seeds], np.int64)
        indices = np.repeat(np.arange(len(requests)), [len(each.seeds) for each in requests])
        with use_matmul_precision(self.precision):
            return map_in_batches(
                trainer.train_block,
                _Block(seeds.view(np.uint32).reshape(-1, 2), indices.astype(np.int32)),
                cpu_width=1,
                row_bytes=seed_bytes,
                measure_bytes=trainer.measure_block_bytes,
            )


@dataclass(frozen=True)
class _BlockTrainer:
    program: _Program
    requests: list[_Request]
    arguments: _Arguments  # on the device, with a leading axis if there are several requests
    step_flops: int

    def train_block(self, block: _Block) -> TrainingResult:
        """Train a block of seeds to the end. Only counters and losses reach the host meanwhile."""
        loop, owners = self.program.loop, np.asarray(block.request_indices)
        seeds = np.array(block.seed_words).view(np.int64)[:, 0]
        limits = stack_trees([self.requests[index].arguments.limits for index in owners])
        with ExitStack() as stack:
            # Each request has its own checkpoint, so it resumes whatever it is merged with.
            checkpoints = {
                index: stack.enter_context(
                    self.requests[index].checkpoints.open(seeds, np.flatnonzero(owners == index))
                )
                for index in np.unique(owners)
            }
            state = _initialize_seeds(loop, block.seed_words, self._zero_row)
            curves = np.full((len(seeds), self.program.epochs, 2), np.nan, np.float32)
            for checkpoint in checkpoints.values():
                if restored := checkpoint.restore((state, curves)):
                    state = jax.device_put(restored[0], getattr(block.seed_words, "sharding", None))
                    curves = restored[1]
            epochs, is_running = _get_progress(state, limits)
            self._report_epochs(checkpoints, epochs, is_computed=False)
            chunk = 1
            while is_running:
                start_time, previous_epochs = time.monotonic(), epochs
                function, arguments = self._get_chunk_call(state, block)
                state, losses = function(loop, *arguments, chunk)
                epochs, is_running = _get_progress(state, limits)
                row, epoch = np.nonzero(np.arange(chunk) < (epochs - previous_epochs)[:, None])
                curves[row, previous_epochs[row] + epoch] = np.asarray(losses)[row, epoch]
                seconds = max(time.monotonic() - start_time, 1e-6)
                chunk = int(np.clip(chunk * CHUNK_SECONDS / seconds, 1, MAX_CHUNK_EPOCHS))
                if due := [each for each in checkpoints.values() if each.is_due(not is_running)]:
                    snapshot = state, curves.copy()
                    for checkpoint in due:
                        checkpoint.save(snapshot)
                self._report_epochs(checkpoints, epochs - previous_epochs, is_computed=True)
            self._report_epochs(checkpoints, self.program.epochs - epochs, is_computed=False)
            return self._get_result(state, curves)

    def measure_block_bytes(self, block: _Block) -> int:
        """The memory that the compiled program for this block needs on each device."""
        loop = self.program.loop
        state = _initialize_seeds.lower(loop, block.seed_words, self._zero_row).compile().out_info
        function, arguments = self._get_chunk_call(state, block)
        program = function.lower(loop, *arguments, 1).compile()
        # A checkpoint that is being written holds one more state.
        return get_peak_bytes(program) + count_bytes(state) // len(get_target_devices())

    @property
    def _zero_row(self) -> Any:
        return _get_zero_row(self.requests[0].arguments.rows)

    def _get_chunk_call(self, state: State, block: _Block) -> tuple[Any, tuple[Any, ...]]:
        if len(self.requests) == 1:
            return _train_chunk, (state, *self.arguments)
        return _train_merged_chunk, (state, block.request_indices, self.arguments)

    def _report_epochs(
        self, checkpoints: dict[int, Checkpoint], epochs: np.ndarray, is_computed: bool
    ) -> None:
        """Advance each request by its seeds' `epochs`, ignoring the copies that pad the block."""
        for index, checkpoint in checkpoints.items():
            request, epoch_count = self.requests[index], int(epochs[checkpoint.unique_rows].sum())
            if is_computed:
                step_count = epoch_count * _count_batches(self.program.loop, request)
                progress.increment_counter("steps", step_count)
                progress.increment_counter("flops", step_count * self.step_flops)
            request.advance(epoch_count)

    def _get_result(self, state: State, curves: np.ndarray) -> TrainingResult:
        weights = state.best if self.program.keep_best else state.weights
        (parameters, statistics), counters = jax.device_get((weights, _drop_weights(state)))
        if counters.diverged.any():
            parameters = jax.tree.map(
                lambda array: np.where(counters.diverged, np.nan, array.T).T, parameters
            )
        weights = Weights(parameters.unpack_seeds(), statistics)
        last_loss = curves[np.arange(len(curves)), counters.epoch - 1, 1]
        loss = counters.best_loss if self.program.keep_best else last_loss
        loss = np.where(counters.diverged, np.nan, loss)
        return TrainingResult(weights, loss, counters.epoch, curves)


def _count_batches(loop: Loop, request: _Request) -> int:
    return math.ceil(int(request.arguments.rows.length) / loop.batch_size)


def _get_progress(state: State, limits: Limits) -> tuple[np.ndarray, bool]:
    """Each seed's finished epochs, and whether any seed has more to run."""
    counters = jax.device_get(_drop_weights(state))
    return counters.epoch, bool(counters.is_running(limits).any())


def _drop_weights(state: State) -> State:
    """The small part of `state`, which is cheap to copy to the host."""
    return state._replace(weights=NO_WEIGHTS, optimizer_state=None, best=NO_WEIGHTS)


def _pad_rows(rows: Any) -> PaddedRows:
    """Rows padded to one of a few lengths, so that most spans share one compiled program."""
    count, capacity = len(jax.tree.leaves(rows)[0]), MIN_CAPACITY
    if count == 0:
        raise DataError("there are no rows to train or validate on")
    while capacity < count:
        capacity *= 4

    def pad(column: np.ndarray) -> np.ndarray:
        padded = np.zeros((capacity, *column.shape[1:]), column.dtype)
        padded[:count] = column
        return padded

    return PaddedRows(jax.tree.map(pad, rows), np.int32(count))


def _get_zero_row(rows: PaddedRows) -> Any:
    return jax.tree.map(lambda x: np.zeros((1, *x.shape[1:]), x.dtype), rows.arrays)


@jit_single_threaded
def _initialize_seeds(loop: Loop, seed_words: Any, rows: Any) -> State:
    return map_seeds(lambda seed: loop.initialize_state(seed, rows), seed_words)


@jit_single_threaded
def _train_chunk(loop: Loop, states: State, *shared: Any) -> tuple[State, jax.Array]:
    return map_seeds(lambda state: loop.run_epochs(state, *shared), states)


@jit_single_threaded
def _train_merged_chunk(
    loop: Loop, states: State, request_indices: jax.Array, arguments: _Arguments, chunk: jax.Array
) -> tuple[State, jax.Array]:
    """Each seed has its request's data and limits. `vmap` masks the steps past a shorter one's."""

    def run_seed(row: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
        state, index = row
        rows, validation, limits = jax.tree.map(lambda leaf: leaf[index], arguments)
        return loop.run_epochs(state, rows, validation, limits, chunk)

    return map_seeds(run_seed, (states, request_indices))
