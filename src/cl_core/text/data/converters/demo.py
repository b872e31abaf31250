"""Three small made-up tasks, one per metric, so that the quickstart needs no download."""

from collections.abc import Callable
from itertools import product

from cl_core.data.splits import fixed_shuffle
from cl_core.text.data.converters import Files, Pairs, examples_of
from cl_core.text.data.examples import slot_text
from cl_core.text.data.selection import Pools

CITIES = ("london", "boston", "york", "washington")
DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
OPENERS = ("please", "can you", "could you", "i want to", "i need to", "help me", "let me", "how do i")
CLOSERS = ("", "now", "today", "please", "for me", "tonight", "again", "soon")
INTENTS = {
    "music": ("play a song", "hear that album", "find a new band", "turn up the volume"),
    "money": ("check my balance", "pay the bill", "send some cash", "open an account"),
    "food": ("book a table", "order dinner", "see the menu", "cook some fish"),
    "alarm": ("set a timer", "stop the alarm", "remind me later", "change the time"),
    "message": ("write an email", "call my friend", "read that text", "answer the phone"),
}


def _intents() -> Pairs:
    for intent, requests in INTENTS.items():
        for opener, request, closer in product(OPENERS, requests, CLOSERS):
            yield f"{opener} {request} {closer}", intent


def _slots() -> Pairs:
    for opener, verb, vehicle, city, day in product(
        OPENERS, ("book", "take"), ("train", "bus", "flight"), CITIES, DAYS
    ):
        yield f"{opener} {verb} a {vehicle} to {city} on {day}", slot_text({"city": city, "day": day})
        if day == DAYS[0]:
            yield f"{opener} {verb} the next {vehicle} to {city}", slot_text({"city": city})


def _reports() -> Pairs:
    skies = {"sun": "it will be sunny", "rain": "expect some rain", "snow": "there will be snow", "wind": "expect wind"}
    for city, day, time, sky, feel in product(
        CITIES, DAYS, ("morning", "evening", "night"), skies, ("hot", "warm", "cold")
    ):
        yield f"{city} {day} {time} {sky} {feel}", f"on {day} {time} {skies[sky]} in {city} , and it will feel {feel} ."


TASKS: dict[str, Callable[[], Pairs]] = {"intents": _intents, "slots": _slots, "reports": _reports}


def demo(files: Files, task: str) -> Pools:
    examples = examples_of(fixed_shuffle(TASKS[task](), "demo"))
    return {"test": examples[:100], "validation": examples[100:200], "train": examples[200:]}
