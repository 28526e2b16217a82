import random

import pytest

from rlm_harness.agents.fences import NoCodeError, code_in_field, code_in_reply

IN_STRING = 'text = """Reply in a block:\n```json\n{}\n```\n"""\nprint(text)'


@pytest.mark.parametrize(
    ("field", "code"),
    [
        ("x = 1", "x = 1"),
        ("```python\nx = 1\n```", "x = 1"),
        ("```\nx = 1\n```", "x = 1"),
        ("```Python\r\nx = 1\r\n```\r\n", "x = 1"),
        ("```python x = 1```", "x = 1"),
        ("```python\nx = 1```", "x = 1"),
        ("Here it is: ```python\nx = 1\n```\nThat sets x.", "x = 1"),
        ("  ```python\n  if x:\n      y = 1\n  ```", "if x:\n    y = 1"),
        ("```python\nx = 1\ny = 2", "x = 1\ny = 2"),
        ("```python\nx = 1\n```\nand then\n```python\ny = 2\n```", "x = 1\ny = 2"),
        ("```python\nx = 1\n```\nSUBMIT(x)", "x = 1\nSUBMIT(x)"),
        ("```python\nx = (\n```", "x = ("),
        ("x = 1\n```", "x = 1"),
        ("```\n```python\nx = 1\n```\n```", "x = 1"),
        ('print(reply.strip("```"))', 'print(reply.strip("```"))'),
        ('```python\nprint(reply.split("```")[1])\n```', 'print(reply.split("```")[1])'),
        (IN_STRING, IN_STRING),
        (f"```python\n{IN_STRING}\n```", IN_STRING),
        (f"```python\n{IN_STRING}", IN_STRING),
        (f"````python\n{IN_STRING}\n````", IN_STRING),
    ],
)
def test_the_whole_code_is_found(field, code):
    assert code_in_field(field) == code


@pytest.mark.parametrize(
    ("field", "why"), [("", "no code"), ("```python\n```", "no code"), ("```bash\nls\n```", "bash")]
)
def test_a_field_without_python_says_why(field, why):
    with pytest.raises(NoCodeError, match=why):
        code_in_field(field)


def test_code_is_found_in_a_reply_that_lacks_a_field():
    assert code_in_reply("<code>\nx = 1\n</code>") == "x = 1"
    assert code_in_reply("I will look.\n```python\nprint(prompt)\n```") == "print(prompt)"
    with pytest.raises(NoCodeError):
        code_in_reply("The answer is 4.")


def test_no_statement_is_lost_however_it_is_fenced():
    dice = random.Random(1)
    statements = ["a = 1", "print('```')", IN_STRING, "for i in 'ab':\n    print(i)", "b = '''\n\n  \n```\n'''"]
    for _ in range(300):
        blocks = ["\n".join(dice.choices(statements, k=dice.randint(1, 3))) for _ in range(dice.randint(1, 3))]
        fenced = [f"```{dice.choice(['', 'py', 'python'])}\n{block}\n```" for block in blocks]
        text = dice.choice(["\n", "\n\nNow the rest of it.\n"]).join(fenced)
        assert code_in_field(text.removesuffix(dice.choice(["", "\n```"]))) == "\n".join(blocks)


def test_any_text_gives_code_or_a_reason():
    dice = random.Random(2)
    pieces = ["```", "python", "\n", "x=1", "'''", " ", "`", "(", "\0", "<code>", "</code>", "\ud800", "js"]
    for _ in range(2000):
        try:
            assert code_in_reply("".join(dice.choices(pieces, k=dice.randint(0, 14)))).strip()
        except NoCodeError as error:
            assert str(error)
