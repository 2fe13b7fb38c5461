"""Files of known content, fetched into a cache folder."""

import os
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

import requests
from urllib3.exceptions import MaxRetryError

PAUSES_SECONDS = (0.25, 0.5, 1, 2)  # before each further try
READ_SECONDS = 10
MIRROR = "GAT_BENCH_MIRROR"

Check = Callable[[bytes], bool]  # whether this is the known content


class DownloadError(Exception):
    """Its message may be published, so it has no address: one can hold a password."""


class _TransientError(DownloadError):
    """Another try may succeed."""


def fetch(url: str, checks: dict[str, Check], cache: Path, patience: float) -> None:
    """Download these files from the mirror or `url`, unless the first takes over `patience` s."""
    base = (os.environ.get(MIRROR) or url).rstrip("/")
    for number, (file, check) in enumerate(checks.items()):
        # A request's own time-out covers neither name look-up nor trying address after address.
        done: Future[bytes] = Future()
        job = (f"{base}/{file}", check, number > 0, done)
        threading.Thread(target=_download, args=job, daemon=True).start()
        try:
            content = done.result(None if number else patience)
        except TimeoutError:
            cause = f"{_server()} did not send it within {patience:g} seconds"
            raise DownloadError(f"the download of {file} failed: {cause}") from None
        _save(content, cache / file)


def _download(url: str, check: Check, online: bool, done: Future[bytes]) -> None:
    try:
        done.set_result(_get_with_retries(url, check, online))
    except Exception as error:
        done.set_exception(error)


def _get_with_retries(url: str, check: Check, online: bool) -> bytes:
    for pause in PAUSES_SECONDS:
        try:
            return _get(url, check, online)
        except _TransientError:
            time.sleep(pause)
    return _get(url, check, online)


def _get(url: str, check: Check, online: bool) -> bytes:
    """`online` says that the server has answered before, so a failure to connect may pass."""
    failed = f"the download of {url.rpartition('/')[2]} failed"
    try:
        response = requests.get(url, timeout=READ_SECONDS)
    except ValueError:  # an address that cannot be parsed
        raise DownloadError(f"{failed}: {_bad_address(url)}") from None
    except OSError as error:
        never_connected = any(isinstance(reason, MaxRetryError) for reason in error.args)
        kind = DownloadError if never_connected and not online else _TransientError
        raise kind(f"{failed}: {_cause(error, never_connected)}") from None
    if not response.ok:
        status = response.status_code
        kind = _TransientError if status >= 500 or status in (408, 429) else DownloadError
        sender = "the proxy" if status == 407 else _server()
        raise kind(f"{failed}: {sender} answered with HTTP status {status}")
    if check(response.content):
        return response.content
    if response.content.lstrip().startswith(b"<"):
        sender = f"{_server()}, or a proxy on the way,"
        raise DownloadError(f"{failed} its SHA-256 check: {sender} sent a web page")
    raise _TransientError(f"{failed} its SHA-256 check: {_server()} sent a cut or changed file")


def _server() -> str:
    return f"the mirror in {MIRROR}" if os.environ.get(MIRROR) else "the server"


def _bad_address(url: str) -> str:
    try:
        requests.Session().get_adapter(url)
        requests.Request("GET", url).prepare()
    except ValueError:
        return f"{MIRROR} is not a valid http:// or https:// address"
    return "the proxy address in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used"


def _cause(error: OSError, never_connected: bool) -> str:
    if isinstance(error, requests.exceptions.ProxyError):
        return "the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is unreachable or refused it"
    if isinstance(error, requests.exceptions.SSLError):
        return f"no trusted TLS connection could be made to {_server()}"
    if never_connected:
        return f"{_server()} cannot be reached"
    return f"the connection to {_server()} broke off ({type(error).__name__})"


def _save(content: bytes, path: Path) -> None:
    """Whole or not at all, since other commands may be reading the cache."""
    draft = path.with_name(f"{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        raise DownloadError(f"the cache folder cannot be written ({error.strerror})") from None
