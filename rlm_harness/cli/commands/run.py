import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from rlm_harness.cli import model_options as models
from rlm_harness.cli.lists import items
from rlm_harness.errors import InputError


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def command(
    tasks: Annotated[str, _option("SOURCE", "longcot-mini, longcot, generated, conversations, or a file.")],
    model: Annotated[str, _option("M", "The model, as provider/name.")],
    out: Annotated[Path | None, _option("RUN", "The run's folder. Repeat the command to resume it.")] = None,
    policy: Annotated[list[str] | None, _option("A,B", "Names or TOML files (no-tools,open,restricted).")] = None,
    data: Annotated[Path | None, _option("DIR", "LongCoT's data folder, in place of a download.")] = None,
    revision: Annotated[str | None, _option("REV", "The revision of LongCoT to download.")] = None,
    domain: Annotated[list[str] | None, _option("D,E", "Only these domains.")] = None,
    template: Annotated[list[str] | None, _option("T,U", "Only these templates.")] = None,
    limit: Annotated[int | None, _option("N", "A seeded sample of N tasks, even across domains.")] = None,
    seed: Annotated[int, _option("N", "Seeds the sample, the order and generated tasks (0).")] = 0,
    horizon: Annotated[
        list[str] | None, _option("H,I", "The horizons of generated tasks; for conversations, words.")
    ] = None,
    per_horizon: Annotated[int | None, _option("N", "Generated tasks for each domain and horizon.")] = None,
    repeats: Annotated[int, _option("N", "Episodes for each arm and task (1).")] = 1,
    sub_model: Annotated[str | None, _option("M", "Answers sub-calls (the model itself).")] = None,
    extract_model: Annotated[str | None, _option("M", "Finds an answer that the rules cannot read.")] = None,
    judges: Annotated[list[str] | None, _option("A,B,C", "Grade conversations: A and B score, C breaks ties.")] = None,
    reasoning_effort: models.ReasoningEffort = None,
    temperature: models.Temperature = None,
    max_tokens: models.MaxTokens = None,
    param: models.Params = None,
    max_steps: Annotated[int | None, _option("N", "Steps in an episode (60).")] = None,
    max_subcalls: Annotated[int | None, _option("N", "Sub-calls in an episode and its children (2000).")] = None,
    max_output_chars: Annotated[int | None, _option("N", "Of a cell's output that the model sees (100000).")] = None,
    max_depth: Annotated[int | None, _option("N", "Above 1, the REPL has rlm_query (1).")] = None,
    cell_timeout: Annotated[float | None, _option("S", "Seconds of computing in a cell (300).")] = None,
    max_cost: Annotated[float | None, _option("USD", "The run's budget, over all resumes.")] = None,
    max_run_tokens: Annotated[int | None, _option("N", "The run's budget of tokens.")] = None,
    max_calls: Annotated[int | None, _option("N", "The run's budget of requests.")] = None,
    max_seconds: Annotated[float | None, _option("S", "The run's budget of time.")] = None,
    max_episode_cost: Annotated[float | None, _option("USD", "Each episode's budget.")] = None,
    max_episode_tokens: Annotated[int | None, _option("N", "Each episode's budget of tokens.")] = None,
    max_episode_calls: Annotated[int | None, _option("N", "Each episode's budget of requests.")] = None,
    max_episode_seconds: Annotated[float | None, _option("S", "Each episode's budget of time.")] = None,
    base_url: models.BaseUrl = None,
    api_key_env: models.ApiKeyEnv = None,
    price: models.Prices = None,
    retries: models.Retries = None,
    retry_delay: models.RetryDelay = None,
    stall_timeout: models.StallTimeout = None,
    call_timeout: models.CallTimeout = None,
    concurrency: Annotated[int, _option("N", "Episodes at once (8).")] = 8,
    executor: Annotated[str, _option("local|ray", "Where cells run (local).")] = "local",
    ray_address: Annotated[str | None, _option("ADDRESS", "A Ray cluster; without it one is started here.")] = None,
    allow_unconfined: Annotated[
        bool, typer.Option("--allow-unconfined", help="Run the model's code even where the kernel cannot confine it.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the plan and estimate its cost.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="End with the report as JSON.")] = False,
) -> None:
    """Run a model under several policies, graded and audited."""
    from rlm_harness.records import Allowance
    from rlm_harness.runs.settings import RunSettings
    from rlm_harness.tasks import load_tasks

    if out is None and not dry_run:
        raise InputError("the run needs a folder: give --out, such as runs/first")
    settings = RunSettings(
        model=model.strip(),
        policies=items(policy) if policy else RunSettings.policies,
        sub_model=sub_model,
        extract_model=extract_model,
        judges=items(judges),
        domains=items(domain),
        templates=items(template),
        limit=limit,
        seed=seed,
        repeats=repeats,
        limits={
            "max_steps": max_steps,
            "max_subcalls": max_subcalls,
            "max_output_chars": max_output_chars,
            "max_depth": max_depth,
            "cell_timeout": cell_timeout,
        },
        sampling=models.sampling_from(
            reasoning_effort=reasoning_effort, temperature=temperature, max_tokens=max_tokens, params=param
        ),
        episode_allowance=Allowance(
            cost=max_episode_cost, tokens=max_episode_tokens, calls=max_episode_calls, seconds=max_episode_seconds
        ),
        allowance=Allowance(cost=max_cost, tokens=max_run_tokens, calls=max_calls, seconds=max_seconds),
        concurrency=concurrency,
        connection=models.connection_from(
            base_url=base_url,
            api_key_env=api_key_env,
            retries=retries,
            retry_delay=retry_delay,
            stall_timeout=stall_timeout,
            call_timeout=call_timeout,
            prices=price,
        ),
        allow_unconfined=allow_unconfined,
        executor=executor,
        ray_address=ray_address,
        hidden=[path for path in (data, Path(tasks)) if path and os.path.exists(path)],
    )
    from rlm_harness.runs.plan import arms_of

    arms_of(settings)  # a mistyped policy is named before a download starts
    task_set = load_tasks(
        tasks, data=data, revision=revision, seed=seed, horizons=_horizons(horizon), per_horizon=per_horizon
    )
    if dry_run or out is None:
        from rlm_harness.cli import dry_run as shown
        from rlm_harness.runs.estimate import estimate

        expected = estimate(task_set, settings, out)
        print(shown.as_json(expected) if as_json else shown.describe(expected, settings.allowance))
        return

    from rlm_harness.cli.ending import print_scores
    from rlm_harness.cli.progress import summary, watching
    from rlm_harness.runs.runner import run

    with watching() as watch:
        progress = run(task_set, settings, out, watch=watch)
    if progress.finished or progress.errors:
        print_scores(out, as_json=as_json)
    print(summary(progress), file=sys.stderr)
    raise typer.Exit(0 if progress.complete else 1)


def _horizons(values: list[str] | None) -> list[int] | None:
    try:
        return [int(item) for item in items(values)] or None
    except ValueError:
        raise InputError("--horizon takes whole numbers, such as 10,40,160") from None
