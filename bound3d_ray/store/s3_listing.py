"""Lists a prefix of a bucket several pages at a time, however its keys are named.

S3 gives a thousand keys for a request, and each page follows from the one before it.
"""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any
from xml.etree import ElementTree

Request = dict[str, str]
Page = dict[str, Any]

_PAGES_AT_ONCE = 32
_LAST_CHARACTER = "\U0010ffff"


def list_objects(
    ask: Callable[[Request], Future[Page]], prefix: str, in_parts: bool
) -> Iterator[dict[str, Any]]:
    """In no order. With `in_parts`, each full page leads to two requests instead of one."""
    waiting: deque[Request] = deque([{"Prefix": prefix}])
    asked: deque[tuple[Request, Future[Page]]] = deque()
    while waiting or asked:
        while waiting and len(asked) < _PAGES_AT_ONCE:
            asked.append((waiting[0], ask(waiting.popleft())))
        request, answer = asked.popleft()
        page = answer.result()
        objects = page.get("Contents", ())
        if page.get("IsTruncated") and objects and in_parts:
            waiting += _split(request["Prefix"], objects[-1]["Key"])
        elif page.get("IsTruncated"):
            waiting.append(request | {"ContinuationToken": page["NextContinuationToken"]})
        yield from objects


def _split(prefix: str, last: str) -> tuple[Request, Request]:
    """The keys after `last`: those that go on from `prefix` as it does, and the others."""
    longer = last[: len(prefix) + 1]
    return (
        {"Prefix": longer, "StartAfter": last},
        {"Prefix": prefix, "StartAfter": longer + _LAST_CHARACTER},
    )


def parse_objects(response_dict: Page, customized_response_dict: Page, **_: object) -> None:
    """Takes the objects out of an answer before botocore parses it, which is much slower."""
    if response_dict["status_code"] != 200:
        return
    page = ElementTree.fromstring(response_dict["body"])
    space = page.tag[: page.tag.find("}") + 1]
    contents, key, size, etag = (space + tag for tag in ("Contents", "Key", "Size", "ETag"))
    customized_response_dict["Contents"] = [
        {
            "Key": element.findtext(key),
            "Size": int(element.findtext(size, 0)),
            "ETag": element.findtext(etag),
        }
        for element in page.iterfind(contents)
    ]
    page[:] = [element for element in page if element.tag != contents]
    response_dict["body"] = ElementTree.tostring(page)
