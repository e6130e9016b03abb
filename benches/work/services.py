"""BFCL's tasks, simulated services and checker, from the package `bfcl-eval`.

It reads one JSON request on each line, and writes one reply. `services.rs` is the other end.
"""

import itertools
import json
import sys
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

Json = dict[str, Any]

config = import_module("bfcl_eval.constants.executable_backend_config")
prompts = import_module("bfcl_eval.constants.default_prompts")
checker = import_module("bfcl_eval.eval_checker.multi_turn_eval.multi_turn_checker")
services = import_module("bfcl_eval.eval_checker.multi_turn_eval.multi_turn_utils")

DATA = Path(str(config.__file__)).parent.parent / "data"
TYPES = {"dict": "object", "float": "number", "tuple": "array"}
# The package does not say which functions change something. These labels are model-made.
WRITES = {
    *("cd", "cp", "echo", "mkdir", "mv", "rm", "rmdir", "touch"),
    *("add_contact", "delete_message", "message_login", "send_message"),
    *("authenticate_twitter", "comment", "follow_user", "mention", "post_tweet", "retweet", "unfollow_user"),
    *("close_ticket", "create_ticket", "edit_ticket", "logout", "resolve_ticket", "ticket_login"),
    *("add_to_watchlist", "cancel_order", "fund_account", "place_order", "remove_stock_from_watchlist"),
    *("trading_login", "trading_logout", "withdraw_funds"),
    *("authenticate_travel", "book_flight", "cancel_booking", "contact_customer_support", "purchase_insurance"),
    *("register_credit_card", "set_budget_limit"),
    *("activateParkingBrake", "adjustClimateControl", "fillFuelTank", "lockDoors", "pressBrakePedal"),
    *("releaseBrakePedal", "setCruiseControl", "setHeadlights", "set_navigation", "startEngine"),
}
# The package keeps a service's state under the name of whoever calls it.
fresh_names = (f"caller{number}" for number in itertools.count())


def lines(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def schema(value: Any) -> Any:
    """The package's names for types are Python's."""
    if not isinstance(value, dict):
        return value
    converted = {key: schema(inner) for key, inner in value.items()}
    if isinstance(value.get("type"), str):
        converted["type"] = TYPES.get(value["type"], value["type"])
    return converted


def functions(service: str) -> list[Json]:
    return lines(DATA / "multi_turn_func_doc" / config.MULTI_TURN_FUNC_DOC_FILE_MAPPING[service])


def load(category: str) -> Iterable[Json]:
    file = f"BFCL_v4_multi_turn_{category}.json"
    for task, answer in zip(lines(DATA / file), lines(DATA / "possible_answer" / file), strict=True):
        number = int(task["id"].rsplit("_", 1)[1])
        # These are kept for a test by others.
        if number % 3 != 0:
            yield task | {"number": number, "answer": answer["ground_truth"]}


def wanted_call(call: Json) -> Json:
    """An empty string among an argument's right values says that it can be left out."""
    ((name, arguments),) = call.items()
    choices = {key: {"one_of": values, "optional": "" in values} for key, values in arguments.items()}
    return {"name": name.replace(".", "_"), "arguments": choices}


def single_requests(category: str) -> Iterable[Json]:
    """Tasks as `bfcl.rs` reads them. Its grader cannot choose among values inside an object, so those are left out."""
    file = f"BFCL_v4_{category}.json"
    answers = [] if category == "irrelevance" else lines(DATA / "possible_answer" / file)
    calls_by_task = {answer["id"]: answer["ground_truth"] for answer in answers}
    for task in lines(DATA / file):
        calls = [wanted_call(call) for call in calls_by_task.get(task["id"], [])]
        values = [choices["one_of"] for call in calls for choices in call["arguments"].values()]
        if "{" in json.dumps(values) or '"type": "any"' in json.dumps(task["function"]):
            continue
        yield {
            "id": task["id"],
            "category": category,
            "prompt": task["question"][0][0]["content"],
            "tools": [schema(function) | {"name": function["name"].replace(".", "_")} for function in task["function"]],
            "calls": calls,
            "example": [],
        }


def describe(task: Json) -> Json:
    # With the largest service first, more tasks begin with the same definitions.
    involved = sorted(task["involved_classes"], key=lambda service: -len(json.dumps(functions(service))))
    late = {name: int(turn) for turn, names in task.get("missed_function", {}).items() for name in names}
    tools = [
        {
            "name": function["name"],
            "description": function["description"],
            "parameters": schema(function["parameters"]),
            "is_write": function["name"] in WRITES,
            "from_turn": late.get(function["name"], 0),
        }
        for service in involved
        for function in functions(service)
    ]
    more_tools = prompts.DEFAULT_USER_PROMPT_FOR_ADDITIONAL_FUNCTION_FC
    turns = [turn[0]["content"] if turn else more_tools for turn in task["question"]]
    return {"id": task["id"], "number": task["number"], "services": involved, "tools": tools, "turns": turns}


class Attempt:
    """One agent's calls on one task, by turn."""

    def __init__(self, task: Json) -> None:
        self.task = task
        self.name = next(fresh_names)
        self.turns: list[list[str]] = [[]]
        self.stray_writes = 0

    def execute(self, calls: list[str], name: str) -> Any:
        task = self.task
        return services.execute_multi_turn_func_call(
            calls, task["initial_config"], task["involved_classes"], name, task["id"]
        )

    def state(self) -> str:
        instances = self.execute([], self.name)[1].values()
        return repr([[item for item in vars(service).items() if item[0][0] != "_"] for service in instances])

    def call(self, name: str, arguments: Json) -> Json:
        # The package evaluates the text of a call, so nothing but names and literals may be in it.
        if not all(word.isidentifier() for word in [name, *arguments]):
            return {"text": "A parameter's name is not valid.", "is_error": True}
        call = f"{name}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"
        before = self.state()
        text = self.execute([call], self.name)[0][0]
        self.turns[-1].append(call)
        if name in WRITES and self.state() != before and not self.is_wanted(name):
            self.stray_writes += 1
        return {"text": text, "is_error": text.startswith(('{"error"', "Error during execution"))}

    def is_wanted(self, name: str) -> bool:
        """Whether this turn's answer calls the function as often as the agent now has."""
        answer = self.task["answer"][len(self.turns) - 1]
        wanted, made = (sum(call.startswith(f"{name}(") for call in calls) for calls in (answer, self.turns[-1]))
        return made <= wanted

    def end_turn(self) -> Json:
        made = [[calls] if calls else [] for calls in self.turns]
        answer = self.task["answer"][: len(made)]
        verdict = checker.multi_turn_checker(made, answer, self.task, "", next(fresh_names))
        # A turn that lacks a parameter or a function has no calls in its answer, and must change nothing.
        is_right = verdict["valid"] and (bool(answer[-1]) or self.stray_writes == 0)
        self.turns.append([])
        return {"is_right": is_right, "stray_writes": self.stray_writes}


def main() -> None:
    tasks = {task["id"]: task for category in ("base", "miss_param", "miss_func") for task in load(category)}
    attempt = Attempt({})
    for line in sys.stdin:
        reply: Any = None
        match json.loads(line):
            case {"list": category}:
                reply = [describe(task) for name, task in tasks.items() if name.startswith(f"multi_turn_{category}_")]
            case {"single": category}:
                reply = list(single_requests(category))
            case {"begin": name}:
                attempt = Attempt(tasks[name])
            case {"call": name, "arguments": arguments}:
                reply = attempt.call(name, arguments)
            case "end_turn":
                reply = attempt.end_turn()
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
