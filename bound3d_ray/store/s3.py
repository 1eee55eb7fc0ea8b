"""S3 with what a long, large run needs: patience, conditional writes, and quick listings."""

import asyncio
import random
import time
from collections.abc import Iterator
from concurrent.futures import Future
from functools import cache
from typing import Any

from aiobotocore.session import AioSession  # type: ignore[import-untyped]
from botocore import exceptions  # type: ignore[import-untyped]
from fsspec.asyn import sync  # type: ignore[import-untyped]
from s3fs.core import S3_RETRYABLE_ERRORS, S3FileSystem  # type: ignore[import-untyped]

from bound3d_ray.errors import AccessError, RunStoppedError
from bound3d_ray.store import outages
from bound3d_ray.store.s3_listing import Page, Request, list_objects, parse_objects

_WRONG_KEY = {"InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "ExpiredToken"}
_CONDITION_FAILED = {"PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"}
_PASSING_STATUS = {408, 429, 500, 502, 503, 504}
_NO_ANSWER = exceptions.ConnectionError, *S3_RETRYABLE_ERRORS
_NO_CREDENTIALS = exceptions.NoCredentialsError, exceptions.CredentialRetrievalError
_ON_A_NODE = {"metadata_service_num_attempts": 5, "metadata_service_timeout": 3}
_ROLE_SECONDS = 60.0  # for which a node asks for credentials, once the storage is known to work
_LONGEST_PAUSE = 5.0  # seconds
_DIRECTORY_BUCKET = "--x-s3"  # S3 Express, which lists in no order


class Buckets(S3FileSystem):  # type: ignore[misc]
    session: object

    async def _call_s3(self, method: str, *more: object, **request: Any) -> Any:
        """Every request comes through here."""
        start = time.monotonic()
        while True:
            session = self.session
            try:
                answer = await super()._call_s3(method, *more, **request)
            except Exception as error:
                where = f"s3://{request.get('Bucket')}/{request.get('Key', '')}".rstrip("/")
                code, status = _refusal(error)
                is_unknown = isinstance(error, _NO_CREDENTIALS)
                waited = time.monotonic() - start
                if is_unknown and outages.storage_exists.is_set() and waited < _ROLE_SECONDS:
                    await asyncio.sleep(min(1 + waited, _LONGEST_PAUSE) * random.random())
                    self._renew(session)
                    continue
                denied = code == "AccessDenied" and method == "put_object"
                if denied or code in _WRONG_KEY or is_unknown:
                    raise AccessError(f"{where}: {error}; check the AWS credentials") from None
                if not (status in _PASSING_STATUS or isinstance(error, _NO_ANSWER)):
                    raise
                if not outages.storage_exists.is_set():
                    raise AccessError(f"{where}: {error}") from None
                if waited > outages.PATIENCE_SECONDS:
                    raise RunStoppedError(
                        f"{where}: no answer for {waited:.0f} s ({error}); the same command resumes"
                    ) from None
                await asyncio.sleep(min(waited, _LONGEST_PAUSE) * random.random())
            else:
                outages.storage_exists.set()
                return answer

    def _renew(self, session: object) -> None:
        """A client without credentials never looks again, so the next request makes a new one."""
        if self.session is session:
            self._s3, self.session = None, _session()

    def _request(self, method: str, path: str, **request: Any) -> dict[str, Any]:
        bucket, key, _ = self.split_path(path)
        return sync(self.loop, self._call_s3, method, Bucket=bucket, Key=key, **request)

    def objects(self, path: str) -> Iterator[tuple[str, int, str]]:
        """Name, size and ETag of all below `path`, or else of the object of that name.

        `find` keeps a dictionary for each object, and is quadratic in the number of folders.
        """
        bucket, key, _ = self.split_path(path)

        def ask(request: Request) -> Future[Page]:
            call = self._call_s3("list_objects_v2", Bucket=bucket, **request)
            return asyncio.run_coroutine_threadsafe(call, self.loop)

        found = False
        for listed in list_objects(ask, key and f"{key}/", self.lists_in_parts(bucket)):
            found = True
            yield f"{bucket}/{listed['Key']}", listed["Size"], listed["ETag"]
        if key and not found and (head := self._head(path)):
            yield f"{bucket}/{key}", head["ContentLength"], head["ETag"]

    def lists_in_parts(self, bucket: str) -> bool:
        """Only on AWS: given a key to start after, MinIO may end a listing early without a sign."""
        on_aws = self.s3.meta.endpoint_url.endswith(".amazonaws.com")
        return on_aws and not bucket.endswith(_DIRECTORY_BUCKET)

    def etag(self, path: str) -> str | None:
        return self._head(path).get("ETag")

    def _head(self, path: str) -> dict[str, Any]:
        try:
            return self._request("head_object", path)
        except FileNotFoundError:
            return {}

    def store(self, path: str, data: bytes, **condition: str) -> str:
        return self._request("put_object", path, Body=data, **condition)["ETag"]

    def store_if(self, path: str, data: bytes, etag: str | None) -> str | None:
        """Writes only over that version, or with None where there is none. Gives the new ETag."""
        try:
            return self.store(path, data, **{"IfMatch": etag} if etag else {"IfNoneMatch": "*"})
        except OSError as error:
            if _refusal(error)[0] in _CONDITION_FAILED:
                return None
            raise

    def honours_conditions(self, path: str, data: bytes, etag: str) -> bool:
        """Tries them on an object that holds `data`. Some servers ignore them, or refuse them."""
        try:
            written = [
                bool(self.store_if(path, data, condition)) for condition in (None, '"0"', etag)
            ]
        except OSError:
            return False
        return written == [False, False, True]


def _session() -> AioSession:
    session = AioSession()
    session.register("before-parse.s3.ListObjectsV2", parse_objects)
    # A laptop without credentials should hear so at once, and a node's role may be throttled.
    for name, value in _ON_A_NODE.items() if outages.storage_exists.is_set() else ():
        session.set_config_variable(name, max(value, session.get_config_variable(name)))
    return session


@cache
def buckets() -> Buckets:
    return Buckets(
        session=_session(),
        skip_instance_cache=True,
        use_listings_cache=False,
        max_concurrency=1,  # or each read first asks for the size
        config_kwargs={"retries": {"total_max_attempts": 2}, "max_pool_connections": 32},
    )


def _refusal(error: BaseException) -> tuple[str | None, int | None]:
    """The server's error code and HTTP status, which s3fs keeps in its error's cause."""
    answer = getattr(error.__cause__, "response", None) or {}
    status = answer.get("ResponseMetadata", {}).get("HTTPStatusCode")
    return answer.get("Error", {}).get("Code"), status
