import pytest
import typer
from typer.testing import CliRunner

from rlm_harness.cli import model_options as options
from rlm_harness.errors import InputError
from rlm_harness.models import Connection, Price
from rlm_harness.records import Sampling


def test_flags_become_a_connection_and_a_sampling():
    app, made = typer.Typer(), []

    @app.command()
    def command(retries: options.Retries = None, price: options.Prices = None, param: options.Params = None):
        made.extend([options.connection_from(retries=retries, prices=price), options.sampling_from(params=param)])

    params = ["top_p=0.9", "service_tier=flex", 'provider={"order": ["a"]}', "top_k_tokens=3", "eos_token=END"]
    CliRunner().invoke(app, ["--retries", "0", "--price", "m=1,2", *(f"--param={param}" for param in params)])
    extra = {"top_p": 0.9, "service_tier": "flex", "provider": {"order": ["a"]}, "top_k_tokens": 3, "eos_token": "END"}
    assert made == [Connection(retries=0, prices={"m": Price(1, 2)}), Sampling(extra=extra)]


@pytest.mark.parametrize(
    "params",
    [
        *(["messages=[]"], ["model=x"], ["stream=false"], ["n=2"], ["max_completion_tokens=5"]),
        *(["api_key=hunter2"], ["accessToken=hunter2"], ['meta={"a": [{"Authorization": "hunter2"}]}']),
        *(["user=sk-hunter2hunter2"], ["hunter2"], ["a="], ["a={hunter2}"], ["a=NaN"], ["a=1e999"], ["a=False"]),
        ["a=1", "a=2"],
    ],
)
def test_a_bad_param_is_refused_without_showing_its_value(params):
    with pytest.raises(InputError, match="--param") as error:
        options.sampling_from(params=params)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("base_url", "localhost:8000"),
        ("base_url", "http://me:hunter2@host:port"),
        ("base_url", ""),
        ("api_key_env", "sk-hunter2"),
        ("retries", -1),
        ("retry_delay", float("nan")),
        ("stall_timeout", 0),
    ],
)
def test_a_bad_connection_setting_is_refused_by_its_flag(name, value):
    with pytest.raises(InputError, match="--" + name.replace("_", "-")) as error:
        options.connection_from(**{name: value})
    assert "hunter2" not in str(error.value)
