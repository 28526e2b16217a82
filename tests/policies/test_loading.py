import pytest

from rlm_harness.errors import InputError
from rlm_harness.policies import resolve_policy
from rlm_policies import PolicyError, builtin_names, load_policy

MINE = 'extends = "restricted"\nextra_imports = ["networkx"]\nrule_file = "rule.md"\n\n[limits]\nmax_steps = 7\n'


def test_the_rlm_policies_share_their_advice_and_limits():
    policies = [load_policy(name) for name in builtin_names() if name != "no-tools"]
    assert len(policies) == 4
    assert len({(policy.advice, policy.limits) for policy in policies}) == 1
    assert len({policy.rule for policy in policies if policy.name != "open"}) == 1


def test_the_built_in_policies_differ_as_documented():
    table = {
        name: (p.repl, p.imports is not None, p.audit.mode) for name in builtin_names() if (p := load_policy(name))
    }
    assert table == {
        "no-tools": (False, False, "decide"),
        "open": (True, False, "record"),
        "restricted-prompt": (True, False, "decide"),
        "restricted": (True, True, "decide"),
        "restricted-live": (True, True, "live"),
    }


@pytest.mark.parametrize(
    "content",
    [
        MINE.encode(),
        MINE.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        MINE.encode("utf-16"),
        MINE.replace("extends", "Extends").replace("[limits]", "[LIMITS]").replace("max_steps", "Max-Steps").encode(),
    ],
)
def test_a_file_extends_a_built_in_however_it_was_saved(tmp_path, content):
    (tmp_path / "rule.md").write_text("My rule.\n")
    (tmp_path / "mine.toml").write_bytes(content)
    policy, base = load_policy(tmp_path / "mine.toml"), load_policy("restricted")
    assert (policy.name, policy.rule, policy.advice) == ("mine", "My rule.", base.advice)
    assert policy.imports == (*base.imports, "networkx")
    assert policy.limits == base.limits.model_copy(update={"max_steps": 7})


def test_a_file_can_lift_the_allowlist(tmp_path):
    (tmp_path / "règle 2.toml").write_text('extends = "restricted"\nimports = "any"')
    policy = load_policy(tmp_path / "règle 2.toml")
    assert (policy.name, policy.imports) == ("règle-2", None)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("# nothing", "is empty"),
        ("rule = ", "not valid TOML"),
        ("import = []", "unknown key `import`"),
        ("[limits]\nmax_steps = 0", "limits.max_steps"),
        ('extends = "bad.toml"', "extends itself"),
        ('extends = "restrictd"', "did you mean 'restricted'"),
        ('rule_file = "absent.md"', "cannot read"),
        ('extra_imports = ["re"]', "has an `imports` list"),
        ('name = "../up"', "`name`"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "bad.toml").write_text(content)
    with pytest.raises(PolicyError, match=cause):
        load_policy(tmp_path / "bad.toml")


def test_an_unknown_audit_rule_is_refused(tmp_path):
    (tmp_path / "bad.toml").write_text('[audit.rules]\nno-such-rule = "note"')
    with pytest.raises(InputError, match="no-such-rule"):
        resolve_policy(tmp_path / "bad.toml")
