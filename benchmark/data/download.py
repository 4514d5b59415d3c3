"""Downloading the Pink Sheet, FRED series and the ECB's rates into the cache."""

__lazy_modules__ = ["http.client", "urllib.error", "urllib.request"]

import html
import logging
import os
import re
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urljoin
from urllib.request import urlopen

from commodax.benchmark.data.ecb_rates import read_rates
from commodax.benchmark.data.panel import select_panel
from commodax.benchmark.data.reading.table import read_table
from commodax.benchmark.io.files import get_cache_root
from commodax.optimizers.errors import ConfigError, DataError
from commodax.optimizers.runtime.files import write_atomically

logger = logging.getLogger(__name__)

READ_TIMEOUT_SECONDS, TOTAL_TIMEOUT_SECONDS, MAX_BYTES = 20.0, 120.0, 50_000_000
MAX_ATTEMPTS, BACKOFF_SECONDS = 3, 1.0  # on HTTP 5xx; the delay doubles after each attempt
_ECB_URL = "https://www.ecb.europa.eu/stats/eurofxref/eurofxref-hist.zip"
_PINK_SHEET_FILE_NAME = "CMO-Historical-Data-Monthly.xlsx"
_PINK_SHEET_PAGE_URL = "https://www.worldbank.org/en/research/commodity-markets"
_FRED_URL = "https://fred.stlouisfed.org/graph/fredgraph.csv"


@dataclass(frozen=True)
class Remote:
    """A public file and its validator."""

    name: str
    url: str
    validate: Callable[[Path], object]  # raises ValueError for invalid content
    credit: str
    is_linked: bool = False  # `url` is a page that links to the file, whose own address changes

    @property
    def path(self) -> Path:
        return get_download_directory() / self.name


def get_download_directory() -> Path:
    """The cache directory for downloads."""
    return get_cache_root() / "data"


def get_remote(key: str) -> Remote:
    """`currencies`, `pink_sheet` or `fred:SERIES`."""
    if key == "currencies":
        url = os.environ.get("COMMODAX_ECB_URL") or _ECB_URL
        credit = "the euro reference rates of the European Central Bank"
        return Remote("eurofxref-hist.zip", url, read_rates, credit)
    if key == "pink_sheet":
        page = os.environ.get("COMMODAX_PINK_SHEET_URL") or _PINK_SHEET_PAGE_URL
        credit = "World Bank Commodity Price Data (The Pink Sheet), CC BY 4.0"
        return Remote(
            _PINK_SHEET_FILE_NAME, page, partial(_validate_table, "Copper"), credit, is_linked=True
        )
    if not (match := re.fullmatch(r"fred:(\w+)", key, re.ASCII | re.IGNORECASE)):
        raise ConfigError(f"a download is currencies, pink_sheet or fred:SERIES, not {key!r}")
    series = match[1].upper()
    url = f"{os.environ.get('COMMODAX_FRED_URL') or _FRED_URL}?id={series}"
    credit = f"{series} from FRED, Federal Reserve Bank of St. Louis, under its source's terms"
    return Remote(f"{series}.csv", url, partial(_validate_table, series), credit)


def download_file(
    remote: Remote, read_timeout: float | None = None, max_attempts: int = MAX_ATTEMPTS
) -> Path:
    """Fetch a file. It replaces the cached copy only after it has been validated."""
    get_url = partial(_get_with_retries, read_timeout or READ_TIMEOUT_SECONDS, max_attempts)
    try:
        if os.environ.get("COMMODAX_OFFLINE", "") not in ("", "0"):
            raise OSError("COMMODAX_OFFLINE is set")
        logger.info("Downloading %s", remote.credit)
        content = get_url(
            _find_link(get_url(remote.url), remote) if remote.is_linked else remote.url
        )
        _validate_content(content, remote)
    except (OSError, ValueError) as error:
        cache_note = " The copy in the cache is unchanged." if remote.path.exists() else ""
        raise OSError(
            f"could not download {remote.name}: {error}.{cache_note} To supply it by hand, get it "
            f"from {remote.url} and save it under that name in {get_download_directory()} or in "
            "$COMMODAX_DATA"
        ) from error
    write_atomically(remote.path, content)
    return remote.path


def _find_link(page: bytes, remote: Remote) -> str:
    pattern = rf"""href=["']([^"']*{re.escape(remote.name)})["'?]"""
    if not (link := re.search(pattern, page.decode(errors="replace"))):
        raise DataError("the page no longer links to it")
    url = urljoin(remote.url, html.unescape(link[1]))
    if not url.startswith(("https://", "http://")):
        raise DataError("the page's link is not a web address")
    return url


def _get_with_retries(read_timeout: float, max_attempts: int, url: str) -> bytes:
    """The response body. Only HTTP 5xx is retried, and all attempts share one deadline."""
    deadline, attempt_count = time.monotonic() + TOTAL_TIMEOUT_SECONDS, 0
    while True:
        attempt_count += 1
        try:
            return _get_body(url, read_timeout, deadline)
        except HTTPError as error:
            error.close()
            if error.code < 500 or attempt_count >= max_attempts or time.monotonic() > deadline:
                raise
        time.sleep(BACKOFF_SECONDS * 2 ** (attempt_count - 1))


def _get_body(url: str, read_timeout: float, deadline: float) -> bytes:
    content = bytearray()
    try:
        # Keep urllib's own User-Agent: FRED is reported never to answer one that it does not know.
        with urlopen(url, timeout=read_timeout) as response:
            while chunk := response.read1(1 << 16):
                content += chunk
                if len(content) > MAX_BYTES:
                    raise DataError(f"it is larger than {MAX_BYTES:,} bytes")
                if time.monotonic() > deadline:
                    raise TimeoutError(f"it took more than {TOTAL_TIMEOUT_SECONDS:.0f} seconds")
            if response.length:
                raise DataError("the connection closed before its end")
    except HTTPException as error:
        raise DataError(f"the reply was broken ({error!r})") from None
    return bytes(content)


def _validate_content(content: bytes, remote: Remote) -> None:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / remote.name
        path.write_bytes(content)
        try:
            remote.validate(path)
        except ValueError as error:
            raise DataError(f"the reply was not the expected table ({error})") from None


def _validate_table(column: str, path: Path) -> None:
    table = read_table(path, {}, [column])
    select_panel(table, {}).read_values(table.find_column(column))
