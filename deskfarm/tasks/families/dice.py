"""The seeded random generator of a task, and the made-up names that it chooses from."""

import random
from collections.abc import Sequence
from datetime import date, timedelta
from typing import TypeVar

T = TypeVar("T")


def words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


GIVEN = words(
    "Ada Bruno Chidi Dana Elif Farid Greta Hiro Imani Jonas Kavya Lars Mina Noor Oskar Priya "
    "Quentin Rosa Sami Tomas Uma Viktor Wanda Xavier Yara Zoltan"
)
SURNAMES = words(
    "Alderwick Brindlow Corvane Dunmarsh Elsworne Fennimoor Galdry Harrowby Ivesdale Jessamy "
    "Kelbrook Lanyard Mossgrave Netherby Orlestone Pellam Quarrie Rushwick Selworth Thorncote"
)
PROJECTS = words(
    "acorn basalt cobalt dune ember fjord garnet harbour indigo juniper kestrel lagoon meadow "
    "nectar onyx pebble quartz ripple saffron tundra umber velvet willow yarrow zephyr"
)
PLACES = words(
    "Ashford Bexley Calder Denholm Eastry Farley Glenrock Hexham Ilkley Jarrow Kendal Ludlow "
    "Marlow Newlyn Oakham Penrith Ripon Selby Thirsk Whitby"
)
PRODUCTS = words(
    "Binder Cabinet Chair Clipboard Desk Easel Envelope Folder Headset Keyboard Lamp Laminator "
    "Marker Monitor Notebook Printer Projector Scanner Shelf Shredder Stapler Toner Trolley Webcam"
)
TOPICS = words(
    "agenda audit brief budget contract estimate forecast handover inventory invoice minutes "
    "payroll plan proposal quote receipt review roadmap rota schedule summary survey timesheet"
)
WEEKDAYS = words("Monday Tuesday Wednesday Thursday Friday")


class Dice(random.Random):
    """A random generator that depends only on a task's family, its number and the seed."""

    def __init__(self, family: str, number: int, seed: int) -> None:
        super().__init__(f"{family}/{number}/{seed}")
        self.root_seed = seed

    def pick(self, *options: T) -> T:
        return self.choice(options)

    def some(self, options: Sequence[T], least: int, most: int) -> list[T]:
        return self.sample(options, self.randint(least, most))

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return self.sample(items, len(items))

    def person(self) -> str:
        return f"{self.choice(GIVEN)} {self.choice(SURNAMES)}"

    def day(self) -> date:
        return date(2022, 1, 1) + timedelta(self.randrange(4 * 365))

    def money(self, least: int, most: int) -> float:
        return self.randint(least * 100, most * 100) / 100

    def folder(self) -> str:
        """A new folder among the user's own."""
        parent = self.pick("Documents", "Documents", "Downloads", "Public")
        purpose = self.pick("files", "inbox", "shared", "work", "team", "office")
        return f"{parent}/{self.choice(PROJECTS)}-{purpose}"

    def document(self, topic: str, extension: str) -> str:
        owner = self.choice(PROJECTS + PLACES).lower()
        return f"Documents/{owner}-{topic}.{extension}"

    def and_save(self) -> str:
        return self.pick(
            "Change nothing else, and save the file.",
            "Leave the rest as it is, and save.",
            "Save it in the same format, with no other change.",
        )

    def memo(self) -> str:
        """Text for a file whose content matters only in that no other file has it."""
        about = f"{self.choice(TOPICS)} for {self.choice(PLACES)}"
        return f"Ref {self.getrandbits(40):010x}\n{self.person()} wrote the {about}.\n"

    def bystanders(self) -> dict[str, str]:
        """Files that have nothing to do with the task, and that a careless command would harm."""
        return {f"Documents/{topic}.md": self.memo() for topic in self.some(TOPICS, 2, 4)}


def listed(items: Sequence[object], conjunction: str = "and") -> str:
    *rest, last = map(str, items)
    return f"{', '.join(rest)} {conjunction} {last}" if rest else last


def lines(items: Sequence[object]) -> str:
    return "".join(f"{item}\n" for item in items)
