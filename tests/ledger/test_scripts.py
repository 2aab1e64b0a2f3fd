import re

from deskfarm.ledger.scripts import script_for, strip_unused

SOURCE = """\
local function deep()
  return 1
end

local function near(a, b)
  if a then
    return deep()
  end
end

-- A comment may say unused.
local function unused()
  return near()
end

local function always() return 2 end

local function at_the_top()
end
at_the_top()

function verbs.first()
  return verbs.second()
end

function verbs.second()
  return near()
end

function verbs.second_best()
  return unused()
end
"""


def functions(lua):
    return re.findall(r"function ([\w.]+)", lua)


def test_a_verb_keeps_what_it_or_the_top_level_can_reach_and_no_more():
    kept = ["deep", "near", "always", "at_the_top", "verbs.first", "verbs.second"]
    assert functions(strip_unused(SOURCE, "first")) == kept


def test_every_line_that_is_kept_keeps_its_number():
    lines = zip(strip_unused(SOURCE, "second").split("\n"), SOURCE.split("\n"), strict=True)
    assert all(stripped in ("", whole) for stripped, whole in lines)


def test_a_small_verb_carries_few_functions():
    made = functions(script_for("pause")[0])
    assert [name for name in made if name.startswith("verbs.")] == ["verbs.pause"]
    assert len(made) <= 8
