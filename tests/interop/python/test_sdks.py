"""A user's project, which pytest-sdks.test.mjs records and replays."""

import asyncio
import json
import os

import aiohttp
import anthropic
import boto3
import openai
import pytest
from websockets.sync.client import connect

pytestmark = pytest.mark.cassette
KEY = os.environ.get("API_KEY", "unused")
MESSAGES = [{"role": "user", "content": "Say hello"}]
# One client for all tests, whose connection outlasts their cassettes.
OPENAI = openai.OpenAI(api_key=KEY)


@pytest.mark.parametrize("model", ["small", "large"])
def test_openai_stream(model, cassette):
    stream = OPENAI.chat.completions.create(model=model, messages=MESSAGES, stream=True)
    assert [chunk.choices[0].delta.content for chunk in stream] == ["hello from ", model]
    assert cassette.requests[0].json()["messages"] == MESSAGES


def test_anthropic():
    client = anthropic.Anthropic(api_key=KEY)
    reply = client.messages.create(model="any", max_tokens=9, messages=MESSAGES)
    assert reply.content[0].text == "hello"


def test_boto3():
    s3 = boto3.client(
        "s3", endpoint_url="https://api.example", aws_access_key_id=KEY, aws_secret_access_key=KEY
    )
    s3.put_object(Bucket="bucket", Key="a.txt", Body=b"stored")
    assert s3.get_object(Bucket="bucket", Key="a.txt")["Body"].read() == b"stored"


def test_aiohttp_which_ignores_proxy_variables():
    async def talk():
        async with aiohttp.ClientSession("https://other.example") as session:
            page = await (await session.get("/page")).text()
            async with session.ws_connect("/live") as socket:
                await socket.send_json({"say": "one"})
                return page, await socket.receive_json()

    assert asyncio.run(talk()) == ("stored", {"said": "one"})


def test_websocket():
    headers = {"authorization": f"Bearer {KEY}"}
    with connect("wss://other.example/live", additional_headers=headers) as socket:
        for word in ["two", "three"]:
            socket.send(json.dumps({"say": word}))
            assert json.loads(socket.recv()) == {"said": word}
