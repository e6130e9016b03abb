"""Drives our server with the official Python client, in both revisions: client.py PROGRAM URL."""

import asyncio
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


async def check(client, version):
    notes = []

    async def note(_progress, _total, message):
        notes.append(message)

    async with client:
        assert client.protocol_version == version, client.protocol_version
        assert client.instructions == "Look first."
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == ["see", "doomed", "buggy"], tools
        assert tools[0].annotations.read_only_hint
        seen = await client.call_tool("see", {}, progress_callback=note)
        assert not seen.is_error and seen.content[1].data == "AAAA" and notes == ["looking"], (seen, notes)
        wrong = await client.call_tool("see", {"zoom": 2})
        assert wrong.is_error and "`zoom`" in wrong.content[0].text, wrong


async def main(program, url):
    for mode, version in [("auto", "2026-07-28"), ("legacy", "2025-11-25")]:
        await check(Client(StdioServerParameters(command=program, args=["ours"]), mode=mode), version)
        async with httpx2.AsyncClient(headers={"Authorization": "Bearer dummy"}) as http:
            await check(Client(streamable_http_client(url, http_client=http), mode=mode), version)


asyncio.run(main(*sys.argv[1:]))
