"""What every record shares."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict


def encodable(value: object) -> object:
    """Spell out lone surrogates, which neither a JSON file nor a model server accepts."""
    if isinstance(value, str) and not value.isascii():
        return value.encode("utf-8", "backslashreplace").decode("utf-8")
    return value


Text = Annotated[str, BeforeValidator(encodable)]


class Record(BaseModel):
    """A frozen value that is stored as JSON. A new field needs a default, so that older files still open."""

    model_config = ConfigDict(frozen=True, defer_build=True)
