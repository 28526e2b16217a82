"""Processor time of the model gateway beside the `openai` SDK's own streaming: python -m benchmarks.gateway"""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection as Pipe

import openai

from rlm_harness.models import Budget, Connection, Gateway
from rlm_harness.records import Allowance
from tests.support.server import PIECE, ScriptedServer

MODEL = "gpt-5.2"
CHUNKS = 20_000


def serve(pipe: Pipe) -> None:
    def reply(request: dict) -> str:
        seconds, chunks = request["messages"][-1]["content"].split()
        time.sleep(float(seconds))
        return "x" * PIECE * int(chunks)

    with ScriptedServer(reply, keep_requests=False) as server:
        pipe.send(server.url)
        pipe.recv()


def conversation(seconds: float, chunks: int) -> list[dict]:
    return [{"role": "system", "content": "word " * 2000}, {"role": "user", "content": f"{seconds} {chunks}"}]


def measure(name: str, call: Callable[[list[dict]], object]) -> None:
    call(conversation(0, 1))
    wall, processor = time.perf_counter(), time.process_time()
    with ThreadPoolExecutor(200) as pool:
        list(pool.map(lambda _: [call(conversation(5, 10)) for _ in range(4)], range(200)))
    wall, per_call = time.perf_counter() - wall, (time.process_time() - processor) / 800
    processor = time.process_time()
    call(conversation(0, CHUNKS))
    per_chunk = (time.process_time() - processor) / CHUNKS
    print(
        f"{name:8} 200 x 4 calls of 5 s: {wall:.1f} s; {per_call * 1e3:.1f} ms a call; {per_chunk * 1e6:.0f} us a chunk"
    )


def main() -> None:
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
    url = ours.recv()
    gateway, run = Gateway(Connection(base_url=url)), Budget(Allowance(cost=1e6), scope="run")
    measure("gateway", lambda messages: gateway.call(MODEL, messages, role="sub", record=lambda _: None, budget=run))
    create = openai.OpenAI(base_url=url, api_key="unused").chat.completions.create
    measure("SDK", lambda messages: list(create(model=MODEL, messages=messages, stream=True)))


if __name__ == "__main__":
    main()
