"""One S3 server: its boto3 client, which can only read, and how hard it may be pressed."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from random import uniform
from time import monotonic, sleep
from typing import Any
from urllib.parse import urlsplit

import boto3
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, ReadTimeoutError

from inspector.origins.base import OriginError, OriginUnreachableError
from inspector.origins.breaker import Breaker
from inspector.origins.s3 import failures
from inspector.system.timeouts import WAIT_LONGER

THROTTLED_PAUSES = (0.2, 0.5, 1.0, 2.0, 4.0)
_CHUNK = 1 << 20


class Client:
    def __init__(self, endpoint: str | None, timeout: float) -> None:
        try:
            session = boto3.session.Session()
            self._signed = session.get_credentials() is not None
            config = Config(
                signature_version=None if self._signed else UNSIGNED,  # a public bucket
                connect_timeout=timeout,
                read_timeout=timeout,
                retries={"total_max_attempts": 1},
                max_pool_connections=64,
                # Otherwise a corrupt object would look like a failed transfer.
                response_checksum_validation="when_required",
                user_agent_extra="cache-inspector",
            )
            self._boto = session.client("s3", endpoint_url=endpoint, config=config)
        except (BotoCoreError, ClientError, ValueError) as error:
            raise failures.unusable_configuration(error) from None
        self._boto.meta.events.register("before-send.s3", _refuse_writes)
        host = urlsplit(self._boto.meta.endpoint_url).netloc.rpartition("@")[2]
        self.name = f"The S3 server {host}"
        self._breaker = Breaker(host)
        self._calm_at, self._lock = 0.0, threading.Lock()

    def call(self, operation: str, **parameters: Any) -> dict[str, Any]:
        """Throttling slows every thread, since each would otherwise keep it going."""
        for pause in (*THROTTLED_PAUSES, None):
            if (wait := self._calm_at - monotonic()) > 0:
                sleep(wait * uniform(1, 1.5))
            try:
                return self._attempt(operation, parameters, last=pause is None)
            except failures.ThrottledError:
                if pause is None:
                    raise
                with self._lock:
                    self._calm_at = max(self._calm_at, monotonic() + pause)
        raise AssertionError("the last attempt returns or raises")

    def close(self) -> None:
        self._boto.close()

    def _attempt(self, operation: str, parameters: dict[str, Any], *, last: bool) -> dict[str, Any]:
        self._breaker.admit()
        try:
            answer: dict[str, Any] = getattr(self._boto, operation)(**parameters)
        except ClientError as error:
            bucket = parameters["Bucket"]
            failure = failures.refusal(error.response, self.name, bucket, signed=self._signed)
        except Exception as error:  # what is not S3 can break boto3's parsers in any way
            failure = failures.no_answer(error, self.name)
        except BaseException:
            self._breaker.abandoned()
            raise
        else:
            self._breaker.answered()
            return answer
        throttled = isinstance(failure, failures.ThrottledError)
        if failure.retryable or (throttled and last):
            self._breaker.failed(parameters.get("Key", ""), failure)
        elif throttled:
            self._breaker.abandoned()
        else:
            self._breaker.answered()
        raise failure


def chunks_of(body: Any, due: int | None) -> Iterator[bytes]:
    received, stalled = 0, False
    try:
        while chunk := body.read(_CHUNK):
            received += len(chunk)
            yield chunk
        if due in (None, received):
            return
    except Exception as error:  # boto3 lets some of urllib3's errors through
        stalled = isinstance(error, ReadTimeoutError)
    finally:
        body.close()
    progress = f"{received:,} bytes" if due is None else f"{received:,} of {due:,} bytes"
    raise OriginError(
        f"The download from the origin {'stalled' if stalled else 'was cut off'} after {progress}.",
        hint=WAIT_LONGER if stalled else "",
        retryable=True,
    )


def _refuse_writes(request: Any, **_: Any) -> None:
    if request.method not in ("GET", "HEAD"):
        raise OriginUnreachableError(f"An origin is only read, so no {request.method} is sent.")
