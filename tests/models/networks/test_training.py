"""The training loop, through `Network`, on modules small enough to check by hand."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest

from commodax.models.forecaster import Task
from commodax.models.learner import Inputs, Samples
from commodax.models.networks import EncoderDecoder, Network
from commodax.optimizers.gradient import Training, checkpoints, trainer
from commodax.optimizers.runtime import progress

TRACES = []
BATCH = 16
ALL_EPOCHS = Task(2, early_stopping=False)
SMALL_METL = EncoderDecoder("mcnn", layers=1, attention=True, units=5, dropout=0.2)


class Linear(nn.Module):
    tag: str = ""

    @nn.compact
    def __call__(self, sequence, static, *, horizon, train):
        TRACES.append(self.tag)
        return nn.Dense(horizon, use_bias=False, kernel_init=nn.initializers.zeros)(sequence[:, -1])


def make_samples(rows, seed=0, signal=1.0):
    generator = np.random.default_rng(seed)
    x = generator.standard_normal((rows, 4, 3), np.float32)
    y = signal * x[:, -1, :2] + generator.standard_normal((rows, 2), np.float32) / 2
    return Samples(Inputs(x, np.zeros((rows, 0), np.float32)), y, np.ones_like(y))


def make_network(module=None, **settings):
    return Network(module or Linear(), Training(**{"batch": BATCH, **settings}))


def get_kernel(fit):
    return fit.state["parameters"]["Dense_0"]["kernel"][0]


def compute_mse(learner, fit, rows):
    errors = learner.predict(fit.state, rows.inputs, 2)[0] - rows.targets
    return np.average(errors**2, weights=rows.weights)


def assert_fits_equal(a, b):
    np.testing.assert_equal((a.state, a.curves), (b.state, b.curves))


@pytest.mark.parametrize("optimizer", ["adam", "radam"])
def test_updates_follow_the_papers_on_a_partial_batch_with_missing_targets(optimizer):
    rows = make_samples(11)
    rows.weights[::3, 1] = 0
    x, w, m, v = rows.inputs.sequence[:, -1].astype(float), np.zeros((3, 2)), 0, 0
    b1, b2, losses = {"adam": 0.9, "radam": 0.99}[optimizer], 0.999, []
    for t in range(1, 61):
        errors = rows.weights * (x @ w - rows.targets)
        losses.append((errors**2).sum() / rows.weights.sum())
        g = 2 * x.T @ errors / rows.weights.sum()
        m, v = b1 * m + (1 - b1) * g, b2 * v + (1 - b2) * g**2
        step = m / (1 - b1**t) / np.sqrt(v / (1 - b2**t))
        if optimizer == "radam":
            rho_max = 2 / (1 - b2) - 1
            rho = rho_max - 2 * t * b2**t / (1 - b2**t)
            r = (rho - 4) * (rho - 2) * rho_max / ((rho_max - 4) * (rho_max - 2) * rho)
            step = step * r**0.5 if rho > 4 else m / (1 - b1**t)
        w = w - 0.01 * step
    fit = make_network(epochs=60, learning_rate=0.01, optimizer=optimizer).fit(
        rows, None, ALL_EPOCHS
    )
    np.testing.assert_allclose(get_kernel(fit), w, atol=2e-4)
    np.testing.assert_allclose(fit.curves[0]["train"], losses, rtol=1e-3)
    assert (fit.parameters, fit.validation_loss, list(fit.curves[0])) == (6, None, ["train"])


def make_kernel_only_sgd(learning_rate):
    """It selects arrays by name and reads the weights, so it needs the parameter tree."""
    decay = optax.add_decayed_weights(0.5, mask={"Dense_0": {"kernel": True}})
    return optax.chain(decay, optax.sgd(learning_rate))


@pytest.mark.parametrize(
    ("optimizer", "options", "momentum", "decay"),
    [("sgd", {"momentum": 0.9}, 0.9, 0), (make_kernel_only_sgd, {}, 0, 0.5)],
    ids=["name", "function"],
)
def test_any_optax_transformation_drives_the_updates(optimizer, options, momentum, decay):
    rows = make_samples(BATCH)
    x, expected, velocity = rows.inputs.sequence[:, -1], np.zeros((3, 2)), 0
    for _ in range(5):
        gradient = 2 * x.T @ (x @ expected - rows.targets) / rows.targets.size
        velocity = momentum * velocity + gradient + decay * expected
        expected = expected - 0.1 * velocity
    learner = make_network(
        epochs=5, learning_rate=0.1, optimizer=optimizer, optimizer_options=options
    )
    np.testing.assert_allclose(get_kernel(learner.fit(rows, None, ALL_EPOCHS)), expected, atol=1e-6)


@pytest.mark.parametrize("count", [1, 16, 37])
def test_epoch_uses_every_row_once(count):
    rows, validation = make_samples(count), make_samples(count + 2, seed=1)
    curves = make_network(epochs=3, learning_rate=1e-30).fit(rows, validation, ALL_EPOCHS).curves[0]
    np.testing.assert_allclose(curves["train"], [np.mean(rows.targets**2)] * 3, rtol=1e-5)
    np.testing.assert_allclose(
        curves["validation"], [np.mean(validation.targets**2)] * 3, rtol=1e-5
    )


def test_fit_is_independent_of_padding(monkeypatch):
    expected = make_network(epochs=4).fit(make_samples(37), None, ALL_EPOCHS)
    monkeypatch.setattr(trainer, "MIN_CAPACITY", 37)
    assert_fits_equal(make_network(epochs=4).fit(make_samples(37), None, ALL_EPOCHS), expected)


def test_row_count_epochs_rate_and_seeds_cause_no_retracing_across_threads():
    def run_job(count):
        learner = make_network(
            Linear("shared"), epochs=count, learning_rate=1 / count, patience=count
        )
        fit = learner.fit(
            make_samples(9 * count), make_samples(count), Task(2, tuple(range(count)))
        )
        return learner.predict(fit.state, make_samples(50 * count).inputs, 2).shape

    run_job(1)
    traced = TRACES.count("shared")
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run_job, [3, 7])) == [(3, 150, 2), (7, 350, 2)]
    assert TRACES.count("shared") == traced > 0


@pytest.mark.parametrize(("patience_steps", "expected_patience"), [(1, 5), (30, 10)])
def test_early_stopping_restores_the_best_weights_after_its_patience(
    patience_steps, expected_patience
):
    learner = make_network(learning_rate=0.01, patience=5, patience_steps=patience_steps)
    validation = make_samples(40, seed=1, signal=0.4)
    fit = learner.fit(make_samples(37), validation, Task(2))
    curve = fit.curves[0]["validation"]
    assert 3 < curve.argmin() == len(curve) - 1 - expected_patience
    assert (
        fit.validation_loss[0]
        == curve.min()
        == pytest.approx(compute_mse(learner, fit, validation))
    )


@pytest.mark.parametrize("keep_best", [True, False])
def test_without_early_stopping_all_epochs_run(keep_best):
    learner = make_network(epochs=300, learning_rate=0.01, patience=1, keep_best=keep_best)
    assert learner.validates(Task(2))
    assert learner.validates(ALL_EPOCHS) == keep_best
    validation = make_samples(40, seed=1, signal=0.4)
    fit = learner.fit(make_samples(37), validation, ALL_EPOCHS)
    curve = fit.curves[0]["validation"]
    assert len(curve) == 300
    assert compute_mse(learner, fit, validation) == pytest.approx(
        curve.min() if keep_best else curve[-1]
    )


def test_plateau_schedule_matches_keras():
    """Far from the optimum, an Adam step is the rate. Validation is best after the first."""
    rows = make_samples(16, signal=1000)
    learner = make_network(epochs=9, learning_rate=0.01, plateau_patience=3)
    fit = learner.fit(rows, rows._replace(targets=-rows.targets), ALL_EPOCHS)
    assert get_kernel(fit)[0, 0] == pytest.approx(4 * 0.01 + 3 * 0.001 + 2 * 0.0001, rel=1e-3)


def test_diverged_seed_gives_nan_instead_of_its_best_epoch():
    learner = make_network(epochs=50, learning_rate=1e6, optimizer="radam")
    fit = learner.fit(make_samples(16), make_samples(9), Task(2))
    curve = fit.curves[0]["validation"]
    assert np.isfinite(curve[0])
    assert len(curve) < 50
    assert np.isnan(fit.validation_loss).all()
    assert np.isnan(learner.predict(fit.state, make_samples(3).inputs, 2)).all()


class RecordingMonitor(progress.Monitor):
    """Counts epochs and steps, and cancels training after `max_epochs`."""

    def __init__(self, max_epochs=np.inf):
        self.max_epochs, self.epochs, self.steps = max_epochs, 0, 0

    @contextmanager
    def stage(self, name, total):
        def advance(epochs):
            self.epochs += epochs
            if self.epochs >= self.max_epochs:
                raise InterruptedError

        self.total = total
        yield advance

    def count(self, name, amount):
        self.steps += amount * (name == "steps")


def fit_small_metl(seeds, directory=None, monitor=None):
    learner = make_network(
        SMALL_METL, epochs=12, learning_rate=0.01, optimizer="radam", plateau_patience=2
    )
    with progress.use_monitor(monitor or RecordingMonitor()):
        return learner.fit(
            make_samples(37), make_samples(9, 1), Task(2, seeds, checkpoints=directory)
        )


def test_fit_is_bitwise_independent_of_seed_batch():
    monitor = RecordingMonitor()
    batched, single = fit_small_metl((0, 2**40, 7), monitor=monitor), fit_small_metl((7,))
    np.testing.assert_equal(jax.tree.map(lambda leaf: leaf[2:], batched.state), single.state)
    assert len(set(batched.validation_loss)) == 3
    assert (monitor.epochs, monitor.total, monitor.steps) == (36, 36, 36 * 3)


@pytest.mark.parametrize("corruption", [None, "emptied", "truncated", "flipped"])
def test_cancelled_training_resumes_bitwise_equal(tmp_path, monkeypatch, corruption):
    expected = fit_small_metl((3,))
    monkeypatch.setattr(checkpoints, "INTERVAL_SECONDS", 0)
    monkeypatch.setattr(trainer, "CHUNK_SECONDS", 0)
    with pytest.raises(InterruptedError):
        fit_small_metl((3,), tmp_path / "fit", RecordingMonitor(max_epochs=5))
    (path,) = (tmp_path / "fit").iterdir()
    saved = path.read_bytes()
    flipped = saved[:900] + bytes([saved[900] ^ 1]) + saved[901:]
    path.write_bytes(
        {"emptied": b"", "truncated": saved[:-99], "flipped": flipped}.get(corruption, saved)
    )
    monitor = RecordingMonitor()
    assert_fits_equal(fit_small_metl((3,), tmp_path / "fit", monitor), expected)
    assert monitor.steps == 3 * (12 if corruption else 7)


def test_predict_is_bitwise_independent_of_other_rows():
    state, inputs = fit_small_metl((0, 1)).state, make_samples(300, seed=2).inputs
    whole = make_network(SMALL_METL).predict(state, inputs, 2)
    for rows in (slice(1), slice(5, 42), slice(127, 300), slice(0)):
        part = make_network(SMALL_METL).predict(state, Inputs(*(x[rows] for x in inputs)), 2)
        np.testing.assert_array_equal(part, whole[:, rows], strict=True)


def test_a_thousand_seeds_sharded_over_devices_agree_with_one_cpu(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "3")
    code = (
        "import jax, numpy, sys; from test_training import fit_small_metl;"
        "assert jax.device_count() == 3;"
        "losses = fit_small_metl(tuple(range(1000))).validation_loss;"
        "numpy.save(sys.argv[1], losses)"
    )
    path = tmp_path / "losses.npy"
    subprocess.run([sys.executable, "-c", code, path], cwd=Path(__file__).parent, check=True)
    expected = fit_small_metl((0, 1, 500, 999)).validation_loss
    np.testing.assert_allclose(np.load(path)[[0, 1, 500, 999]], expected, rtol=1e-3)


def test_batch_norm_learns_its_statistics_even_in_64_bit_mode():
    class Normalized(nn.Module):
        @nn.compact
        def __call__(self, sequence, static, *, horizon, train):
            x = nn.BatchNorm(use_running_average=not train, momentum=0.9)(sequence[:, -1] + 50)
            return nn.Dense(horizon)(nn.Dropout(0.01, deterministic=not train)(x))

    learner = make_network(Normalized(), epochs=40, learning_rate=0.03, plateau_patience=40)
    with jax.enable_x64():
        fit = learner.fit(make_samples(100), make_samples(9), ALL_EPOCHS)
        assert compute_mse(learner, fit, make_samples(200, seed=1)) < 0.4
    means = fit.state["statistics"]["batch_stats"]["BatchNorm_0"]["mean"]
    np.testing.assert_allclose(means, 50, atol=0.5)


def test_invalid_module_signature_or_output_shape_is_refused():
    class Wide(nn.Module):
        @nn.compact
        def __call__(self, sequence, static, *, horizon, train):
            return nn.Dense(horizon)(sequence)

    with pytest.raises(ValueError, match=r"Wide must return .* \(16, 2\).* \(16, 4, 2\)"):
        make_network(Wide()).fit(make_samples(5), None, ALL_EPOCHS)
    with pytest.raises(ValueError, match=r"must take \(sequence, static, \*, horizon, train\)"):
        make_network(nn.Dense(1))


@pytest.mark.parametrize(
    "settings",
    [
        {"epochs": 0},
        {"epochs": 1e3},
        {"batch": "32"},
        {"patience": None},
        {"learning_rate": float("nan")},
        {"optimizer": "adm"},
        {"plateau_factor": 1},
        {"keep_best": "no"},
    ],
    ids=str,
)
def test_invalid_setting_is_named(settings):
    with pytest.raises(ValueError, match=f"train.{next(iter(settings))} must be"):
        replace(Training(), **settings)
