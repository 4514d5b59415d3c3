import numpy as np
import pytest
from histories import create_history, generate_ragged_prices, generate_walk_panel, get_windows_since
from scipy.signal import lfilter
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.exponential_smoothing.ets import ETSModel
from statsmodels.tsa.forecasting.theta import ThetaModel
from statsmodels.tsa.stattools import kpss

from commodax.models.forecaster import Task
from commodax.models.statistical import Arima, Ets, Theta, arma
from commodax.models.statistical.arima import compute_kpss_statistic


def simulate_arma(ar, ma, length=600, seed=0):
    return lfilter(ma, ar, np.random.default_rng(seed).normal(size=length))


def forecast_logs(model, logs):
    """The logs of six forecasts from the last date."""
    history = create_history(np.exp(logs), season=1)
    state = model.fit(history, Task(6)).state
    return np.log(model.predict(state, get_windows_since(history, len(logs) - 1), 6)[0])


def test_arima_agrees_with_statsmodels_on_a_drifting_series():
    logs = np.cumsum(0.02 + 0.03 * simulate_arma([1, -0.5], [1, 0.4]))
    expected = ARIMA(logs, order=(1, 1, 1), trend="t").fit().forecast(6)
    np.testing.assert_allclose(forecast_logs(Arima(max_p=1, max_q=1), logs), expected, atol=1e-3)


def test_arima_agrees_with_statsmodels_on_a_stationary_series():
    logs = 4 + 0.1 * simulate_arma([1, -0.6, 0.4], [1])
    expected = ARIMA(logs, order=(2, 0, 0)).fit().forecast(6)
    np.testing.assert_allclose(forecast_logs(Arima(max_q=0), logs), expected, atol=1e-3)


@pytest.mark.parametrize(("ar", "ma"), [([1, -0.7], [1]), ([1], [1, 0.7]), ([1, -1, 0.6], [1])])
def test_arima_recovers_the_impulse_response(ar, ma):
    fitted = Arima().estimate(np.cumsum(simulate_arma(ar, ma, 2000))[None])
    impulse = np.eye(1, 8)[0]
    assert fitted.is_integrated[0]
    np.testing.assert_allclose(
        lfilter(fitted.ma[0], fitted.ar[0], impulse), lfilter(ma, ar, impulse), atol=0.08
    )


@pytest.mark.parametrize(
    ("ar", "ma", "trend"),
    [
        ([1], [1, -0.5], {}),
        ([1, -0.9], [1, -1.0, 0.36], {"trend": "add", "damped_trend": True, "initial_trend": 0}),
    ],
)
def test_ets_agrees_with_statsmodels(ar, ma, trend):
    values = np.cumsum(simulate_arma(ar, ma))
    model = ETSModel(values, initialization_method="known", initial_level=values[0], **trend)
    expected = model.fit(disp=False).forecast(6)
    np.testing.assert_allclose(forecast_logs(Ets(), values / 50) * 50, expected, atol=0.01)


def test_theta_agrees_with_statsmodels():
    values = np.cumsum(0.3 + simulate_arma([1], [1, -0.5]))
    expected = ThetaModel(values, deseasonalize=False).fit().forecast(6)
    np.testing.assert_allclose(forecast_logs(Theta(), values / 50) * 50, expected, atol=0.01)


def simulate_trend(length, seed):
    """Log prices: a line plus independent noise, whose changes have an MA root of 1."""
    return 4.6 + 0.004 * np.arange(length) + np.random.default_rng(seed).normal(0, 0.007, length)


@pytest.mark.parametrize("seed", range(40))
def test_arima_equals_statsmodels_for_the_same_coefficients(seed):
    length = (16, 24, 42, 84, 200)[seed % 5]
    logs = [
        simulate_trend(length, seed),
        4 + np.cumsum(0.01 + 0.03 * simulate_arma([1, -0.5], [1, 0.8], length, seed)),
        4 + 0.1 * simulate_arma([1, -0.6], [1, 0.9], length, seed),
        4 + np.cumsum(0.01 + 0.03 * simulate_arma([1], [1, -0.9], length, seed)),
    ][seed % 4]
    history = create_history(np.exp(logs), season=1)
    state = Arima().fit(history, Task(6)).state
    origins = np.isin(np.arange(length), [5, length // 2, length - 1])
    forecasts = np.log(Arima().predict(state, history.windows(origins), 6))

    ar, ma, integrated = state["ar"][0], state["ma"][0], bool(state["integrated"][0])
    order, trend = (3, int(integrated), 2), "t" if integrated else "c"
    parameters = [state["mean"][0], *-ar[1:], *ma[1:3], 1e-3]
    for origin, forecast in zip(np.flatnonzero(origins), forecasts, strict=True):
        peer = ARIMA(logs[: origin + 1], order=order, trend=trend).filter(parameters)
        np.testing.assert_allclose(forecast, peer.forecast(6), atol=1e-5)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore:Non-invertible starting MA")
def test_arima_is_as_accurate_as_statsmodels_on_short_trends():
    errors = []
    for seed in range(30):
        past, future = np.split(simulate_trend(48, seed), [42])
        peer = ARIMA(100 * past, order=(0, 1, 1), trend="t").fit().forecast(6) / 100
        errors.append(np.array([forecast_logs(Arima(), past), peer, np.full(6, past[-1])]) - future)
    own, peer, no_change = np.sqrt(np.mean(np.square(errors), axis=0))
    assert (own < no_change).all()
    assert (own < 1.25 * peer).all()


def test_an_arima_state_without_coefficients_forecasts_from_its_weights():
    history = create_history([[10.0, 12.0]], season=1)
    state = {
        "logs": np.array([False]),
        "seasonal": np.zeros((1, 1)),
        "weights": np.array([[0.2, 0.3, 0.5]]),
        "constant": np.array([1.0]),
    }
    expected = 1 + 0.2 * 10 + 0.3 * 10 + 0.5 * 12
    assert Arima().predict(state, get_windows_since(history, 1), 1)[0, 0] == pytest.approx(expected)


@pytest.mark.parametrize(("p", "q"), [(1, 0), (0, 1), (0, 2), (3, 0), (1, 2), (3, 2), (2, 3)])
def test_exact_residuals_give_the_likelihood_of_statsmodels(p, q):
    reflections = np.random.default_rng(p + q).uniform(-0.7, 0.7, (3, p + q))
    ar, ma = arma.to_polynomial(reflections[:, :p]), arma.to_polynomial(reflections[:, p:])
    values = np.random.default_rng(0).normal(size=(3, 30))
    variance = np.mean(arma.compute_exact_residuals(ar, ma, values) ** 2, axis=1)
    expected = [
        ARIMA(row, order=(p, 0, q), trend="n", concentrate_scale=True).loglike(parameters)
        for row, parameters in zip(values, np.hstack([-ar[:, 1:], ma[:, 1:]]), strict=True)
    ]
    np.testing.assert_allclose(-30 / 2 * (np.log(2 * np.pi * variance) + 1), expected, atol=1e-5)


def test_a_singular_covariance_does_not_affect_the_other_series():
    ar = arma.to_polynomial(np.array([[0.999] * 12, [0.1] * 12]))
    ma, values = np.ones((2, 1)), np.random.default_rng(0).normal(size=(2, 150))
    residuals = arma.compute_exact_residuals(ar, ma, values)
    assert np.isnan(residuals[0]).all()
    np.testing.assert_allclose(
        residuals[1:], arma.compute_exact_residuals(ar[1:], ma[1:], values[1:])
    )


def test_the_root_test_agrees_with_numpy():
    polynomials = np.insert(np.random.default_rng(0).normal(0, 0.6, (200, 3)), 0, 1, axis=1)
    expected = [np.abs(np.roots(polynomial)).max() < 0.9 for polynomial in polynomials]
    np.testing.assert_array_equal(arma.has_roots_within(polynomials, 0.9), expected)


@pytest.mark.filterwarnings("ignore:The test statistic is outside")
def test_kpss_statistic_equals_statsmodels():
    values = generate_walk_panel(3, 200)
    expected = [kpss(row, nlags=3, result_object=True).statistic for row in values]
    np.testing.assert_allclose(compute_kpss_statistic(values), expected)


@pytest.mark.parametrize("model", [Arima(), Ets(), Theta()], ids=str)
def test_a_series_has_the_same_forecast_in_a_panel_as_alone(model):
    def forecast_last_origins(prices):
        history = create_history(prices)
        return model.predict(model.fit(history, Task(3)).state, get_windows_since(history, 159), 3)

    line, cycle = 50.0 + np.arange(160), 50 + 10 * np.sin(np.arange(160))
    prices = np.vstack(
        [
            generate_ragged_prices(),
            line,
            -line,
            cycle,
            *(np.exp(simulate_trend(160, n)) for n in range(4)),
        ]
    )
    expected = np.vstack([forecast_last_origins(row) for row in prices])
    np.testing.assert_allclose(forecast_last_origins(prices), expected, rtol=1e-5)
