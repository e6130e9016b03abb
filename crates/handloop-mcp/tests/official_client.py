"""Drives our server with the official Python client: official_client.py PROGRAM [ARGUMENT...]."""

import asyncio
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


async def main() -> None:
    server = StdioServerParameters(command=sys.argv[1], args=sys.argv[2:])
    async with stdio_client(server) as (reader, writer), ClientSession(reader, writer) as session:
        await session.initialize()
        tools = (await session.list_tools()).tools
        assert [tool.name for tool in tools] == ["see", "doomed", "buggy"], tools
        assert tools[0].annotations.read_only_hint
        seen = await session.call_tool("see", {})
        assert not seen.is_error and seen.content[1].data == "AAAA", seen
        wrong = await session.call_tool("see", {"zoom": 2})
        assert wrong.is_error and "`zoom`" in wrong.content[0].text, wrong
    print("the official Python client works with our server")


asyncio.run(main())
