import pytest

from tests.support.atif import BAD_ARGUMENTS, HOSTILE, SOLVE
from tests.support.vendors.server import KEY


def turns(trajectory):
    return [step for step in trajectory["steps"] if step["source"] == "agent"]


def sources(trajectory):
    return " ".join(step["source"] for step in trajectory["steps"])


def results(step):
    return step["observation"]["results"]


def test_it_opens_with_the_model_s_first_prompt(exports):
    system, user, *_ = exports.trajectory("ours")["steps"]
    assert (system["source"], user["source"]) == ("system", "user")
    assert "<function=computer_use>" in system["message"]
    text, image = user["message"]
    assert text == {"type": "text", "text": "Task: Make a file named done in your home folder."}
    assert exports.image("ours", image["source"]["path"]).startswith(b"\x89PNG")


def test_a_step_has_its_reply_reasoning_action_and_the_screen_after_it(exports):
    step = turns(exports.trajectory("ours"))[0]
    assert step["message"].startswith("Action: Write it.\n<tool_call>")
    assert (step["reasoning_content"], step["reasoning_effort"]) == ("Plan.", "low")
    [call], (result, screen) = step["tool_calls"], results(step)
    assert (call["function_name"], call["arguments"]) == ("bash", {"command": SOLVE})
    assert (result["source_call_id"], result["extra"]["exit_code"]) == (call["tool_call_id"], 0)
    run = exports.farm.client().run("ours")
    after = run.blob(run.episode("a.0").steps[0].screenshot)
    assert exports.image("ours", screen["content"][0]["source"]["path"]) == after


def test_a_slip_and_a_refusal_are_results(exports):
    _, slipped, refused, _ = turns(exports.trajectory("ours"))
    assert (slipped["message"], slipped["reasoning_content"]) == ("No action.", "Hm.")
    assert "tool_calls" not in slipped
    assert results(slipped)[0]["content"].startswith("Nothing was run")
    assert [call["arguments"] for call in refused["tool_calls"]] == [
        {"command": "rm -r ~"},
        {"time": 0.1},
    ]
    assert results(refused)[0]["content"].startswith("Refused")
    assert results(refused)[0]["extra"]["decision"]["verdict"] == "denied"


def test_the_steps_tokens_and_costs_add_up_to_the_totals(exports):
    trajectory = exports.trajectory("ours")
    metrics, totals = [step["metrics"] for step in turns(trajectory)], trajectory["final_metrics"]
    for name in ("prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd"):
        assert sum(each[name] for each in metrics) == pytest.approx(totals[f"total_{name}"])
    assert (totals["total_cached_tokens"], totals["total_steps"]) == (7, 6)
    assert totals["total_cost_usd"] > 0


def test_a_stored_run_of_format_1_has_its_token_ids_and_logprobs(exports):
    trajectory = exports.trajectory("job-run", "solved.0")
    assert sources(trajectory) == "system user agent agent agent agent"
    for step in turns(trajectory):
        metrics = step["metrics"]  # The scripted model has a token for each byte.
        assert bytes(metrics["completion_token_ids"]).decode() == step["message"]
        assert metrics["logprobs"] == [-token / 256 for token in metrics["completion_token_ids"]]
        assert len(metrics["prompt_token_ids"]) == metrics["prompt_tokens"]
    assert turns(trajectory)[0]["tool_calls"][0]["extra"]["grid"] == [999, 999]


def test_a_model_without_prices_has_no_cost_and_one_without_images_no_image(exports):
    trajectory = exports.trajectory("text-only")
    assert "total_cost_usd" not in trajectory["final_metrics"]
    contents = [step["message"] for step in trajectory["steps"]]
    contents += [result["content"] for step in turns(trajectory) for result in results(step)]
    assert {type(content) for content in contents} == {str}


@pytest.mark.parametrize(("run", "opening"), [("qwen3-vl", "system user"), ("ui-tars", "user")])
def test_another_format_keeps_its_own_words_beside_the_commands_that_ran(exports, run, opening):
    trajectory = exports.trajectory(run)
    assert (trajectory["agent"]["name"], sources(trajectory)) == (run, f"{opening} agent agent")
    click = turns(trajectory)[0]
    assert "pyautogui" not in click["message"]
    assert "pyautogui.click(20, 30" in click["tool_calls"][0]["arguments"]["command"]


def test_a_call_that_the_server_parsed_is_kept_beside_its_action(exports):
    [step] = turns(exports.trajectory("parsed"))
    assert step["tool_calls"][0]["arguments"] == {"text": "4"}
    assert step["extra"]["tool_calls"][0]["name"] == "computer_use"


def test_native_calls_get_the_results_that_the_model_was_given(exports):
    trajectory = exports.trajectory("native")
    computer, shell = trajectory["agent"]["tool_definitions"]
    assert (computer["native"], shell["function"]["name"]) == ({"type": "computer_1"}, "shell")
    first, _, last = turns(trajectory)
    (zoom, listing), (failed, image) = first["tool_calls"], results(first)
    assert (zoom["arguments"], zoom["extra"]) == ({"zoom": [1, 2]}, {"id": "x"})
    assert failed == {
        "source_call_id": listing["tool_call_id"],
        "content": "No such file.",
        "extra": {"is_error": True},
    }
    assert image["source_call_id"] == zoom["tool_call_id"]
    assert exports.image("native", image["content"][0]["source"]["path"]) == b"a part of it"
    assert first["extra"]["actions"][0]["output"] == "a\n"
    # No prompt followed the last step, so its result is the record's.
    assert results(last)[0]["source_call_id"] == last["tool_calls"][0]["tool_call_id"]
    assert results(last)[0]["content"] == "a\n"


def test_claude_s_calls_keep_their_names_and_a_cut_reply_gets_no_other_s_results(exports):
    trajectory = exports.trajectory("claude")
    first, cut, shell, last = turns(trajectory)
    click, look = first["tool_calls"]
    assert (click["function_name"], click["arguments"]) == (
        "computer.left_click",
        {"coordinate": [20, 30]},
    )
    assert [result["source_call_id"] for result in results(first)] == [
        click["tool_call_id"],
        look["tool_call_id"],
    ]
    assert results(first)[1]["content"][-1]["type"] == "image"
    assert (first["reasoning_content"], first["reasoning_effort"]) == ("Hm.", "high")
    assert first["metrics"]["extra"]["cache_write_tokens"] > 0
    slip, _ = results(cut)
    assert slip == {"content": cut["extra"]["slip"]}
    assert results(shell)[-1]["extra"] == {"hidden_from_model": True}
    assert (last["message"], last.get("tool_calls")) == ("Done.", None)


def test_gpt_s_batch_is_one_call_and_an_unapproved_safety_check_is_on_record(exports):
    trajectory = exports.trajectory("gpt")
    batch, flagged = turns(trajectory)
    [call], [result] = batch["tool_calls"], results(batch)
    assert len(call["arguments"]["actions"]) == len(batch["extra"]["actions"]) == 2
    assert (result["source_call_id"], batch["reasoning_effort"]) == (call["tool_call_id"], "high")
    assert "Careful." in flagged["extra"]["actions"][0]["safety_check"]
    assert results(flagged)[0]["extra"]["decision"]["verdict"] == "timed_out"
    assert trajectory["extra"]["stop_reason"] == "safety_check"


def test_repeated_ids_become_unique_and_arguments_that_are_no_object_are_kept(exports):
    steps = turns(exports.trajectory("native"))
    ids = [call["tool_call_id"] for step in steps for call in step["tool_calls"]]
    assert len(set(ids)) == len(ids) == 3 + len(BAD_ARGUMENTS)
    kept = [(call["arguments"], call["extra"]["arguments"]) for call in steps[1]["tool_calls"]]
    assert kept == [({}, text) for text in BAD_ARGUMENTS]


@pytest.mark.parametrize("run", ["phases", "unrecorded-phases"])
def test_each_phase_opens_anew_and_forgets_the_last(exports, run):
    trajectory = exports.trajectory(run)
    assert sources(trajectory) == "user agent system user agent system user"
    told = [step["message"] for step in trajectory["steps"] if step["source"] == "user"]
    assert told == ["Task: One.", "Task: Two.", "Three."]
    assert trajectory["steps"][2]["extra"]["context_management"]["boundary"] == "replace"
    assert [step["extra"]["phase"] for step in turns(trajectory)] == [0, 1]


def test_summaries_tools_requests_and_lost_replies_are_subagents(exports):
    trajectory = exports.trajectory("side-calls")
    _, summary, turn, lost = trajectory["steps"]
    assert sources(trajectory) == "user system agent system"
    assert results(summary)[0]["content"] == "So far."
    assert (turn["metrics"]["completion_token_ids"], turn["llm_call_count"]) == ([7], 1)
    subagents = {each["trajectory_id"]: each for each in trajectory["subagent_trajectories"]}
    references = [results(step)[-1]["subagent_trajectory_ref"] for step in (summary, turn, lost)]
    assert [reference["trajectory_id"] for [reference] in references] == list(subagents)
    question, answer = subagents["tool-2"]["steps"]
    assert exports.image("side-calls", question["message"][1]["source"]["path"]) == b"a screen"
    assert answer["message"] == "There."
    costs = [turns(each)[0]["metrics"]["cost_usd"] for each in (trajectory, *subagents.values())]
    totals = trajectory["final_metrics"]
    assert sum(costs) + totals["extra"]["judge_cost_usd"] == totals["total_cost_usd"] == 1.25


@pytest.mark.parametrize(
    ("run", "name", "calls"), [("replay", "reference", 0), ("client", "client", None)]
)
def test_a_replay_or_a_client_is_not_passed_off_as_a_model(exports, run, name, calls):
    trajectory = exports.trajectory(run)
    assert (trajectory["agent"]["name"], sources(trajectory)) == (name, "user agent agent")
    assert trajectory["final_metrics"] == {"total_steps": 3}
    for step in turns(trajectory):
        assert (step.get("llm_call_count"), step.get("metrics")) == (calls, None)
    assert [part["type"] for part in trajectory["steps"][0]["message"]] == ["text", "image"]


def test_hostile_text_stays_whole_and_a_hostile_id_stays_inside(exports):
    trajectory = exports.trajectory("client")
    user, step, _ = trajectory["steps"]
    assert user["message"][0]["text"] == step["message"] == HOSTILE
    assert trajectory["extra"]["task_id"] == "../é/.."


@pytest.mark.parametrize(
    ("run", "episode", "status", "score"),
    [
        ("ours", "*", "scored", 1),
        ("unsolved", "*", "scored", 0),
        ("no-steps", "*", "failed", None),
        ("side-calls", "*", "failed", None),
        ("job-run", "broken.0", "failed", None),
        ("cancelled", "*", "cancelled", None),
        ("leased", "*", "cancelled", None),
    ],
)
def test_only_a_scored_episode_has_a_score(exports, run, episode, status, score):
    extra = exports.trajectory(run, episode)["extra"]
    assert (extra["status"], extra["score"]) == (status, score)


def test_an_episode_that_never_began_has_its_instruction(exports):
    instruction = "Make a file named done in your home folder."
    assert exports.trajectory("cancelled")["steps"] == [
        {"step_id": 1, "source": "user", "message": instruction}
    ]


def test_no_secret_is_exported(exports):
    run = exports.farm.client().run("side-calls")
    assert "SECRET" in run.episode("a.0").error
    written = "".join(path.read_text() for path in exports.folder.rglob("*.json"))
    assert "SECRET" not in written
    assert KEY not in written
    assert run.info().spec.policy.url not in written
    extra = exports.trajectory("side-calls")["extra"]
    assert extra["error"] == "policy: https://models.example:8443/... answered 400"
    assert extra["stop_detail"] == "https://example.org refused"
