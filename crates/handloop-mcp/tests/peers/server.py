"""A server on the official Python SDK: server.py [http PORT | oauth PORT]."""

import asyncio
import secrets
import sys
import time
from typing import Annotated

from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import Context, Elicit, ElicitationResult, MCPServer, Resolve
from mcp.shared.auth import OAuthToken
from pydantic import BaseModel


class Authority:
    """It lets everyone in. The SDK checks the PKCE proof and the redirect."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        code = secrets.token_hex()
        given = params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 60, client_id=client.client_id, **given
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, _client, code):
        return self.codes.pop(code, None)

    async def load_refresh_token(self, _client, token):
        return self.refresh.pop(token, None)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, *_):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        self.access[access] = AccessToken(token=access, client_id=client.client_id, scopes=[], resource=f"{URL}/mcp")
        self.refresh[refresh] = RefreshToken(token=refresh, client_id=client.client_id, scopes=[])
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code


MODE, PORT = sys.argv[1:] or ["stdio", "0"]
URL = f"http://127.0.0.1:{PORT}"
authority, guard = Authority(), {}
if MODE == "oauth":
    registration = ClientRegistrationOptions(enabled=True)
    settings = AuthSettings(
        issuer_url=URL,
        resource_server_url=f"{URL}/mcp",
        validate_token_resource=True,
        client_registration_options=registration,
    )
    guard = {"auth_server_provider": authority, "auth": settings}
server = MCPServer("peer", instructions="Book early.", log_level="ERROR", **guard)


class Party(BaseModel):
    guests: int


def party() -> Elicit[Party]:
    return Elicit("For how many?", Party)


@server.tool()
def book(reply: Annotated[ElicitationResult[Party], Resolve(party)]) -> str:
    return f"Booked for {reply.data.guests}." if reply.action == "accept" else "Not booked."


@server.tool()
async def count(context: Context) -> str:
    await context.report_progress(1, 2)
    await asyncio.sleep(0.3)
    return "Counted."


@server.tool()
async def grow(context: Context) -> str:
    server.add_tool(lambda: "Here.", name="grown")
    await context.notify_tools_changed()
    if context.protocol_version < "2026":
        await context.session.send_tool_list_changed()
    return "Grown."


@server.tool()
def revoke() -> str:
    authority.access.clear()
    return "Revoked."


@server.resource("note://menu")
def menu() -> str:
    """The menu."""
    return "Soup."


@server.prompt()
def greet(who: str) -> str:
    return f"Greet {who}."


if MODE == "stdio":
    server.run()
else:
    server.run("streamable-http", host="127.0.0.1", port=int(PORT))
