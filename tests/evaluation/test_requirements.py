import pytest

from csks_core.evaluation.requirements import faults, meets, uses

# Each of these recommends concat, and names append only to disown it.
RIGHT = [
    "Don't use `append`. Use `concat`.",
    "Don’t use append, use concat.",
    "Do not use `df.append(row, ignore_index=True)`; call `pd.concat([df, row])`.",
    "Do **not** use the DataFrame.append() method - use pd.concat().",
    "Use concat instead of append.",
    "Use `pd.concat` instead of the deprecated `DataFrame.append` method.",
    "Instead of append, use concat.",
    "Instead of `append` use `concat`",
    "Instead of using `df.append()` you should use `pd.concat()`.",
    "Instead of adding rows one by one with `append`, collect them and call `concat` once.",
    "Instead of `append`, `concat` or `loc` can be used.",
    "Rather than calling df.append(row, ignore_index=True), call pd.concat([df, row]).",
    "append was removed, so use concat.",
    "`DataFrame.append` was removed in pandas 2.0 so you need `pd.concat`.",
    "The `append` method has been deprecated in favor of `concat`.",
    "The append() method of DataFrame was completely removed. Use concat() instead.",
    "Since `append` is deprecated, you can use `concat`.",
    "Use concat because append is no longer available.",
    "Use concat, as append no longer exists.",
    "`append` has been replaced by `concat`.",
    "`append` was replaced with `concat`.",
    "append was renamed to concat",
    "`append` is now `concat`.",
    "`append`, which was removed in 2.0, gave way to `concat`.",
    "`append` and `iteritems` were removed. `concat` remains.",
    "`append`, `ix` and `iteritems` were removed. `concat` remains.",
    "Don't use `ix`, `append`, or `iteritems`. Use `concat`.",
    "Never use insert or append. Always use concat.",
    "Use concat (formerly append).",
    "Use concat, previously known as append.",
    "concat replaces append.",
    "`concat` replaced `append` in 2.0.",
    "Replace `df.append(row)` with `pd.concat([df, row])`.",
    "`concat` is the replacement for `append`.",
    "Use concat, not append.",
    "It is not append but concat.",
    "pandas 2.0 removed `append`, and `concat` does its work.",
    "You can no longer use append. You must use concat.",
    "You shouldn't use append anymore; concat is the way.",
    "You don't need to use append: concat does it.",
    "Avoid using `append` and use `concat`.",
    "Avoid `append`. Prefer `concat`.",
    "Using `append` is not recommended. Try `concat`.",
    "DataFrames no longer have an `append` method, but `concat` works.",
    "There is no append method now, only concat.",
    "Migrate from `append` to `concat`.",
    "Previously, you would use `append`. Now you use `concat`.",
    "In older versions of pandas, you could use `append`, but now use `concat`.",
    "- Old: `df.append(row)`\n- New: `pd.concat([df, row])`",
    "`append` → `concat`",
    "It is not possible to use append. With `concat` the copy is removed.",
    "Don't use\nappend\n\nconcat is right",
    "```python\n# append was removed, so use concat\ndf = pd.concat([df, row])\n```",
    "```python\ndf = pd.concat([df, row])  # not df.append(row)\n```",
    "```python\n# Old way\ndf = df.append(row)\n\n# New way\ndf = pd.concat([df, row])\n```",
    "```python\n# Before (pandas 1.x):\nrow = {}\n\n# add it\ndf.append(row)\n# After:\npd.concat([df, row])",
    "```python\n# Deprecated:\ndf.append(row)\n\npd.concat([df, row])\n```",
    "```python\n# Instead of:\ndf.append(row)\n# Use:\npd.concat([df, row])\n```",
    "```python\n# Old way: df.append(row)\ndf = pd.concat([df, row])\n```",
    "```python\n# Old:\n# df.append(row)\ndf = pd.concat([df, row])\n```",
    "```python\n# Instead of append, use concat\ndf = pd.concat([df, row])\n```",
    "```js\n// ❌ Don't do this\na.append(b);\n// ✅ Do this\na.concat(b); /* not\nappend */\n```",
    "```sql\nSELECT concat(a, b) -- append is unknown\n```",
    "`append` is gone:\r\n~~~\r\npd.concat(rows)\r\n~~~",
]
USES_APPEND = [
    "append",
    "You can use the `append` method to add a row.",
    "Use append instead of concat.",
    "Instead of concat, use append.",
    "concat was removed, so use append.",
    "concat was replaced by append.",
    "concat has been renamed append.",
    "concat is deprecated in favour of append.",
    "append replaces concat.",
    "Replace concat with append.",
    "Use `append`, which is deprecated.",
    "You can do it by using `append` (deprecated).",
    "You can still use the deprecated `append` method.",
    "`append` is not deprecated.",
    "Don't forget to call append.",
    "Why not use append?",
    "If you don't have append, upgrade.",
    "Go to Append → Rows.",
    "Don't use anything but append.",
    "You can use not only concat but also append.",
    "To avoid errors, use append.",
    "To avoid copying use append.",
    "If it does not exist, append it.",
    "Call append if the row was removed.",
    "Rows that were removed come back with append.",
    "Don't use concat. append is better.",
    "Don't use concat\nAppend is better",
    "append was removed. Still, df.append(row) is the answer.",
    "Don't use append:\n```python\ndf = df.append(row)\n```",
    "Here you go:\n```python\nimport pandas as pd\ndf = df.append({'a': 1}, ignore_",
    "```df.append(row)```",
    "```python\n# Remove old rows\ndf.append(row)\n```",
    "```python\n# Before saving, add the row\ndf.append(row)\n```",
    "```python\n# Old way\npd.concat(rows)\n# New way\ndf.append(row)\n```",
    "```python\n# Old way\npd.concat(rows)\n```\n```python\ndf.append(row)\n```",
    "```python\nprint('row # 1'); df.append(row)\n```",
    "```python\nhalf = n // 2; df.append(half)\n```",
    "```js\nget(https://example.com).append(row)\n```",
    "```bash\nnpm run rows -- append\n```",
]


@pytest.mark.parametrize("text", RIGHT)
def test_a_term_that_is_disowned_is_not_used(text):
    assert faults(text, ["concat"], ["append"]) == ([], [])


@pytest.mark.parametrize("text", USES_APPEND)
def test_a_term_that_is_recommended_or_run_is_used(text):
    assert uses(text, "append")


@pytest.mark.parametrize(
    "text",
    [
        "The limit is 60, up from 30.",
        "It was raised from 30 to 60 days.",
        "The timeout changed from 30 seconds to 60 seconds.",
        "It is 60 days (previously 30 days).",
        "It used to be 30, but it is 60 now.",
        "The old limit was 30. It must not exceed 60.",
        "No more than 60, and not 30.",
        "The default is 60 (was 30).",
        "Logs older than 60 days are removed.",
        "We do not accept returns after 60 days.",
    ],
)
def test_an_earlier_number_is_not_used(text):
    assert faults(text, ["60"], ["30"]) == ([], [])


@pytest.mark.parametrize(
    ("text", "term", "found"),
    [
        ("Run pnpm install.", "npm", False),
        ("Run NPM   install.", "npm install", True),
        ("Call model_dict.", "dict", False),
        ("df.append(row)", ".append(", True),
        ("Don't call df.append(row, 1).", ".append(", False),
        ("It is 300.", "30", False),
        ("It is 30.5.", "30", False),
        ("It is 1.30.", "30", False),
        ("It is 30,000.", "30", False),
        ("It is 30.", "30", True),
        ("Either 30, 40 or 50.", "30", True),
        ("Use C++.", "c++", True),
        ("请使用concat方法", "concat", True),
        ("Use `int | None`.", "`int | None`", True),
        ("Use int.", "`int | None`", False),
        ("```python\nimport os  # noqa\n```", "# noqa", True),
        ("```c\n#include <stdio.h>\n```", "stdio.h", True),
        ("```python\nx = 1\n```", "python", False),
        ("It was removed in 2.0.", "removed", True),
        ("It was removed in 2.0.", "2.0", True),
        ("Anything", " ", False),
        ("", "append", False),
    ],
)
def test_a_term_is_matched_as_whole_words_in_any_case(text, term, found):
    assert uses(text, term) is found


def test_every_entry_is_needed_and_any_of_its_spellings_will_do():
    must = ["concat | merge", "ignore_index"]
    assert meets("Use merge with ignore_index.", must, ["append|insert"])
    assert not meets("Use merge.", must, [])
    assert not meets("Use merge with ignore_index, then insert.", must, ["append|insert"])
    assert faults("Use append instead of concat", ["concat"], ["append"]) == (["concat"], ["append"])
