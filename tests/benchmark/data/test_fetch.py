"""Downloads, from a server on this machine."""

import io
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
from currency_converter import CURRENCY_FILE

from commodax.benchmark.api.forecast import compute_forecast
from commodax.benchmark.data import build_data_config, calendar, download, load_dataset
from commodax.benchmark.data.currencies import load_currency_gaps
from commodax.benchmark.data.ecb_rates import CURRENCIES
from commodax.benchmark.data.steps import align_to_calendar

TIN = b"observation_date,TIN\n2021-01-01,1\n2021-02-01,2\n2021-03-01,3\n"


@pytest.fixture
def site(monkeypatch):
    """Replies by path: bytes, or a function of the request. Counts its requests."""
    replies = {"requests": 0}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            replies["requests"] += 1
            reply = replies.get(self.path, lambda request: request.send_error(404))
            return reply(self) if callable(reply) else self.send(reply, len(reply))

        def send(self, content, length):
            self.send_response(200)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("COMMODAX_FRED_URL", f"{address}/fred")
        monkeypatch.setenv("COMMODAX_PINK_SHEET_URL", f"{address}/markets")
        monkeypatch.setenv("COMMODAX_ECB_URL", f"{address}/ecb")
        monkeypatch.delenv("COMMODAX_DATA", raising=False)
        monkeypatch.delenv("COMMODAX_OFFLINE", raising=False)
        monkeypatch.setattr(download, "BACKOFF_SECONDS", 0)
        yield replies
        server.shutdown()


def test_the_pink_sheet_is_found_by_its_link_and_fetched_once(site, caplog):
    caplog.set_level("INFO", "commodax")
    config, book = build_data_config("metals_monthly"), io.BytesIO()
    sheet = pd.DataFrame(dict.fromkeys(config["target"], (1, 2)), ["2020M01", "2020M02"])
    sheet.to_excel(book, sheet_name="Monthly Prices")
    link = "/doc/7/CMO-Historical-Data-Monthly.xlsx"
    site |= {"/markets": f'<a href="{link}">Monthly</a>'.encode(), link: book.getvalue()}
    for _ in range(2):
        assert load_dataset(config).history.prices.tolist() == [[1, 2]] * 10
    assert site["requests"] == 2
    assert "CC BY 4.0" in caplog.text


def test_fetch_refreshes_the_cache_and_gives_credit(site, commodax):
    for content in (TIN, TIN + b"2021-04-01,4\n"):
        site["/fred?id=TIN"] = content
        status, out, _ = commodax("fetch", "fred:tin")
        assert (status, "Federal Reserve Bank of St. Louis" in out) == (0, True)
        assert (download.get_download_directory() / "TIN.csv").read_bytes() == content


@pytest.mark.parametrize(
    ("reply", "limits", "cause"),
    [
        (lambda request: request.send_error(503), {}, "503"),
        (lambda request: request.send(TIN[:-13], len(TIN)), {}, "closed before its end"),
        (lambda request: request.wfile.write(b"nonsense\r\n"), {}, "broken"),
        (lambda _: threading.Event().wait(0.5), {"READ_TIMEOUT_SECONDS": 0.05}, "timed out"),
        (TIN, {"TOTAL_TIMEOUT_SECONDS": -1}, "took more than"),
        (TIN, {"MAX_BYTES": 10}, "larger than 10"),
        (b"<html>Try again later</html>", {}, "not the expected table"),
        (TIN.replace(b"TIN", b"ZINC"), {}, "no column 'TIN'"),
    ],
)
def test_a_failed_download_keeps_the_old_copy(site, commodax, monkeypatch, reply, limits, cause):
    site["/fred?id=TIN"] = old = TIN.replace(b"3\n", b"9\n")
    assert commodax("fetch", "fred:TIN")[0] == 0
    for name, value in limits.items():
        monkeypatch.setattr(download, name, value)
    site["/fred?id=TIN"] = reply
    status, _, error = commodax("fetch", "fred:TIN")
    assert (status, cause in error, "by hand" in error) == (2, True, True)
    assert [path.read_bytes() for path in download.get_download_directory().iterdir()] == [old]


def test_fetch_continues_after_a_failure_and_reports_it(site, commodax):
    site["/fred?id=DEXCHUS"] = TIN.replace(b"TIN", b"DEXCHUS")
    status, _, error = commodax("fetch", "iron_ore_weekly")
    assert (status, "Investing.com" in error, "Dalian" in error) == (2, True, True)
    assert (download.get_download_directory() / "DEXCHUS.csv").exists()
    assert commodax("fetch", "crude_monthly")[:2] == (0, "crude_monthly needs no download.\n")


@pytest.mark.parametrize(
    ("errors", "expected_status", "request_count"),
    [([504, 502], 0, 3), ([504, 504, 504], 2, 3), ([404], 2, 1)],
)
def test_only_server_errors_are_retried(site, commodax, errors, expected_status, request_count):
    remaining, user_agents = list(errors), []

    def respond(request):
        user_agents.append(request.headers["User-Agent"])
        return request.send_error(remaining.pop(0)) if remaining else request.send(TIN, len(TIN))

    site["/fred?id=TIN"] = respond
    assert commodax("fetch", "fred:TIN")[0] == expected_status
    assert [agent.partition("/")[0] for agent in user_agents] == ["Python-urllib"] * request_count


def test_offline_mode_sends_no_request(site, commodax, monkeypatch):
    monkeypatch.setenv("COMMODAX_OFFLINE", "1")
    status, _, error = commodax("fetch", "fred:TIN")
    assert (status, "COMMODAX_OFFLINE" in error, site["requests"]) == (2, True, 0)


class RateHistory:
    """The bundled ECB rates, revised, and extended with random ones through the next month."""

    def __init__(self):
        bundled = pd.read_csv(CURRENCY_FILE, index_col="Date", parse_dates=True).sort_index()
        self.bundled_end = bundled.index[-1]
        self.month = self.bundled_end.to_period("M") + 1
        days = pd.bdate_range(self.bundled_end, self.month.end_time, name="Date")[1:]
        columns = ["USD", *CURRENCIES]
        values = np.random.default_rng(0).uniform(1, 2, (len(days), len(columns)))
        revised = bundled[columns].iloc[-300:] + 1
        self.per_euro = pd.concat([revised, pd.DataFrame(values, days, columns)])
        archive = io.BytesIO()
        self.per_euro[::-1].to_csv(archive, compression={"method": "zip", "archive_name": "a.csv"})
        self.content = archive.getvalue()

    def load_gaps(self, month_offset=0):
        """The gaps and notes of 12 monthly steps that end `month_offset` after the new month."""
        months = pd.period_range(end=self.month + month_offset, periods=12).to_timestamp()
        prices = np.ones((1, 12))
        return load_currency_gaps(
            align_to_calendar(months.to_numpy("datetime64[D]"), prices, prices)
        )


@pytest.fixture
def rates(site, monkeypatch):
    history = RateHistory()
    today = np.datetime64((history.month + 2).start_time + pd.Timedelta(days=5), "D")
    monkeypatch.setattr(calendar, "get_today", lambda: today)
    site["/ecb"] = history.content
    return history


def test_current_rates_are_downloaded_once_and_leave_older_gaps_unchanged(site, rates):
    older_gaps, _ = rates.load_gaps(-2)
    assert site["requests"] == 0
    month = rates.per_euro.loc[str(rates.month)]
    dollars = month[list(CURRENCIES)].rdiv(month["USD"], axis=0)
    for _ in range(2):
        gaps, notes = rates.load_gaps()
        assert gaps[-1] == pytest.approx(np.log(dollars.iloc[-1] / dollars.mean()).mean())
        assert (notes, site["requests"]) == ([], 1)
    assert rates.load_gaps(-2)[0].tolist() == older_gaps.tolist()


@pytest.mark.parametrize(
    "reply",
    [
        lambda request: request.send_error(503),
        b"<html>Maintenance</html>",
        b"PK\x05\x06" + bytes(18),
    ],
)
def test_failed_download_falls_back_to_the_bundled_rates(site, rates, reply):
    site["/ecb"] = reply
    gaps, (note,) = rates.load_gaps()
    assert np.isnan(gaps[-1])
    assert np.isfinite(gaps[:-2]).all()
    assert f"bundled rates are used, which end on {rates.bundled_end.date()}" in note
    assert site["requests"] == 1


def test_cached_rates_are_refreshed_when_stale_or_corrupt(site, rates, commodax):
    assert commodax("fetch", "currencies")[0] == 0
    path = download.get_download_directory() / "eurofxref-hist.zip"
    assert (rates.load_gaps(1)[1], site["requests"]) == ([], 1)
    path.write_bytes(rates.content[:-50])
    assert np.isfinite(rates.load_gaps()[0]).all()
    os.utime(path, (0, 0))
    del site["/ecb"]
    gaps, (note,) = rates.load_gaps(1)
    assert (np.isfinite(gaps[-2]), "cached rates are used" in note) == (True, True)


def test_rates_can_be_supplied_in_the_data_directory(site, rates, monkeypatch, tmp_path):
    (tmp_path / "eurofxref-hist.zip").write_bytes(rates.content)
    monkeypatch.setenv("COMMODAX_DATA", str(tmp_path))
    assert np.isfinite(rates.load_gaps()[0]).all()
    assert site["requests"] == 0


def test_forecast_of_current_prices_uses_the_downloaded_rates(site, rates):
    months = pd.period_range(end=rates.month, periods=60).to_timestamp()
    frame = pd.DataFrame({"Date": months, "Price": np.random.default_rng(0).uniform(90, 99, 60)})
    assert compute_forecast(frame, model="auto").dataset.history.covariate_names == ("currencies",)
    assert site["requests"] == 1
