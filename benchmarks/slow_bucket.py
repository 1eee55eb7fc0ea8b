"""Just enough of S3 to list millions of made-up objects, with a wait for each page."""

import asyncio
from bisect import bisect_left, bisect_right
from hashlib import md5
from pathlib import Path
from urllib.parse import quote, unquote

from aiohttp import web

PAGE_SECONDS = 0.1
PAGE_KEYS = 1000


def etag_of(key):
    return f'"{md5(key.encode()).hexdigest()}"'


def serve(port, made_up, content, folder, frames=(), page_seconds=PAGE_SECONDS):
    """Each key of `made_up()` holds `content`. What is written goes to `folder`, and stays.

    `frames` are the sorted keys below scans/, if they are too many for a list.
    """
    listed = sorted([*made_up(), *(unquote(file.name) for file in Path(folder).iterdir())])

    async def page(request):
        prefix = request.query["prefix"]
        after = request.query.get("continuation-token") or request.query.get("start-after", "")
        keys = frames if frames and prefix.startswith("scans/") else listed
        first = max(bisect_left(keys, prefix), bisect_right(keys, after))
        if request.query.get("delimiter"):  # asked only of a folder of folders
            rows = (
                f"<CommonPrefixes><Prefix>{name}</Prefix></CommonPrefixes>" for name in keys.folders
            )
            return web.Response(text=f"<ListBucketResult>{''.join(rows)}</ListBucketResult>")
        found = [key for key in keys[first : first + PAGE_KEYS + 1] if key.startswith(prefix)]
        rows = [
            f"<Contents><Key>{key}</Key><LastModified>2026-01-01T00:00:00.000Z</LastModified>"
            f"<ETag>{etag_of(key)}</ETag><Size>{len(content)}</Size>"
            "<StorageClass>STANDARD</StorageClass></Contents>"
            for key in found[:PAGE_KEYS]
        ]
        if len(found) > PAGE_KEYS:
            rows.append("<IsTruncated>true</IsTruncated>")
            rows.append(f"<NextContinuationToken>{found[-2]}</NextContinuationToken>")
        await asyncio.sleep(page_seconds)
        return web.Response(text=f"<ListBucketResult>{''.join(rows)}</ListBucketResult>")

    async def one_object(request):
        key = request.match_info["key"]
        at, file = bisect_left(listed, key), Path(folder, quote(key, safe=""))
        exists, headers = listed[at : at + 1] == [key], {"ETag": etag_of(key)}
        if request.method == "PUT":
            file.write_bytes(await request.read())
            listed[at : at + exists] = [key]
            return web.Response(headers=headers)
        if not exists:
            return web.Response(status=404)
        return web.Response(body=file.read_bytes() if file.exists() else content, headers=headers)

    app = web.Application(client_max_size=1 << 32)
    app.add_routes([web.get("/{bucket}", page), web.route("*", "/{bucket}/{key:.+}", one_object)])
    web.run_app(app, host="127.0.0.1", port=port, print=None)
