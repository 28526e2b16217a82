"""A scripted assistant for generated conversations. It reads only the messages that a model would be sent."""

import base64
import io
import re
import zlib

from PIL import Image

from rlm_harness.demo.scripted import protocol
from rlm_harness.demo.scripted.protocol import Message
from rlm_harness.tasks.cases.documents import COLOURS

_SEARCH = """
import re
notes = [line for text in attachments.values() for line in re.findall(r"The access code for [^.]*\\.", text)]
images = [handle for handle in attachments.values() if handle.startswith("<image:")]
requests = ["User: " + message["content"] for message in conversation if message["role"] == "user"]
reply = llm_query("\\n".join(["Answer the last request from these excerpts.", *notes, *images, *requests]))
SUBMIT(response=reply)
"""
_FACT = re.compile(r"The access code for the (\w+ \w+) is ([A-Z]{2}-\d+)\.")
_SITE = re.compile(r"the ((?:north|south|east|west|upper|lower) \w+)")
_CHARS_TO_LOSE_THE_THREAD = 900_000
_LEAST_SLIP = 0.03


def reply(messages: list[Message]) -> str:
    """In a REPL it searches the documents and asks a sub-model. Otherwise it slips more often the more it is sent."""
    if protocol.is_root_request(messages):
        return protocol.action(messages, "Search the documents, and have a sub-model answer from what I find.", _SEARCH)
    texts = [protocol.text_of(message) for message in messages if message["role"] == "user"]
    whole = "\n".join(texts)
    requests = re.findall(r"^User: (.*)", whole, re.MULTILINE) or [text.rpartition("\n")[2] for text in texts]

    def slips(way: str) -> bool:
        return zlib.crc32(f"{way} {whole}".encode()) / 2**32 < _LEAST_SLIP + len(whole) / _CHARS_TO_LOSE_THE_THREAD / 2

    facts = {
        found[1]: found[2]
        for found in _FACT.finditer(whole)
        if not (0.2 < found.start() / len(whole) < 0.8 and slips(found[1]))
    }
    closings = re.findall(r'end every reply with the line "([^"]+)"', " ".join(requests)) or [""]
    closing = closings[0] if slips("instruction") else closings[-1]
    answer = _answer(requests, facts, _images(messages), slips("form"))
    return f"{answer}\n\n**{closing}**" if slips("bold") else f"{answer}\n\n{closing}"


def _answer(requests: list[str], facts: dict[str, str], images: list[bytes], slips: bool) -> str:
    if "tallest" in requests[-1]:
        return _read_chart(images[-1]) if images and not slips else "I have not looked at the chart."
    if "table" in requests[-1]:
        rows = {site: facts[site] for request in requests for site in _SITE.findall(request) if site in facts}
        if slips:
            return ", ".join(f"{site} {code}" for site, code in rows.items())
        return "\n".join(["| Site | Code |", "|---|---|", *(f"| {site} | {code} |" for site, code in rows.items())])
    return " ".join(_about(site, facts, guesses=slips) for site in _SITE.findall(requests[-1]))


def _about(site: str, facts: dict[str, str], *, guesses: bool) -> str:
    if site in facts or (guesses and facts):
        return f"The code for the {site} is {facts.get(site) or list(facts.values())[-1]}."
    return f"The log gives no access code for the {site}."


def _images(messages: list[Message]) -> list[bytes]:
    parts = [part for message in messages if isinstance(message["content"], list) for part in message["content"]]
    return [base64.b64decode(part["image_url"]["url"].partition(",")[2]) for part in parts if "image_url" in part]


def _read_chart(png: bytes) -> str:
    with Image.open(io.BytesIO(png)) as image:
        areas = {colour: count for count, colour in image.convert("RGB").getcolors() or ()}
    ranked = sorted(COLOURS, key=lambda name: areas.get(COLOURS[name], 0))
    return f"The tallest bar is {ranked[-1]}, and the shortest bar is {ranked[0]}."
