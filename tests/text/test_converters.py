"""Each converter on real upstream files, against pairs and counts that stand in those files."""

import re
import shutil
import tarfile

import pytest
from support import CATALOG, SHARED, needs_shared

from cl_core.config.code import import_object
from cl_core.jobs.downloads import check_download
from cl_core.text.data.converters.questions import wikisql_pair
from cl_core.text.data.examples import NO_SLOTS, Example
from cl_core.text.data.prepare import draw
from cl_core.text.data.selection import Selection

COUNTS = {
    "rnnlg_tv": (4221, 1407, 1407),
    "rnnlg_hotel": (3223, 1075, 1075),
    "rnnlg_laptop": (7944, 2649, 2649),
    "rnnlg_restaurant": (3114, 1039, 1039),
    "e2enlg": (42061, 4672, 4693),
    "sgd_events_nlg": (3241, 389, 590),
    "banking": (10003, 0, 3080),
    "clinc": (15000, 3000, 4500),
    "dstc8": (1133 + 1498 + 2064 + 874, 0, 377 + 521 + 587 + 328),
    "atis_slot": (4478, 500, 893),
    "mit_movie_eng": (9775, 0, 2443),
    "srl": (6414, 2183, 2201),
}
EXCERPT_COUNTS = {"tm20_flight_nlg": 28, "tm20_hotel_nlg": 22, "tm20_music_nlg": 14, "tm20_restaurant_nlg": 12}
EXCERPT_COUNTS |= {
    "tm20_sport_nlg": 21,
    "tm19_movie_nlg": 14,
    "top_split2": 28410 + 4462 + 9042,
    "WikiSQL": 2 * 1523 + 2621,
}
PAIRS = {
    "rnnlg_tv": (
        "inform_no_match(type=television;ecorating=a+;hasusbport=false;pricerange=cheap)",
        "sorry , we do not carry",
    ),
    "rnnlg_hotel": ("inform_no_match(acceptscreditcards='no';pricerange='pricey')", "there are no pricey hotel -s"),
    "rnnlg_laptop": ("inform(name=satellite eurus 65;type=laptop;memory=4 gb;", "the satellite eurus 65 is a laptop"),
    "rnnlg_restaurant": ("inform(name='trattoria contadina';pricerange=moderate)", "trattoria contadina is a nice"),
    "e2enlg": ("name[Blue Spice], eatType[coffee shop], area[city centre]", "A coffee shop in the city centre area"),
    "sgd_events_nlg": ('OFFER(date="today",event_name="Yankees vs Orioles",venue="Yankee Stadium")', "The Yankees vs"),
    "banking": ("I believe someone is using my card without my agreement!", "compromised_card"),
    "clinc": ("what expression would i use to say i love you if i were an italian", "translate"),
    "dstc8": ("I am leaving out from Washington on the 11th", "from_location: Washington; leaving_date: 11th of March"),
    "atis_slot": (
        "i want to fly from baltimore to dallas round",
        "fromloc.city_name: baltimore; toloc.city_name: dallas; round_trip: round trip",
    ),
    "mit_movie_eng": ("show me films with drew barrymore from the 1980s", "ACTOR: drew barrymore; YEAR: 1980s"),
    "srl": ("the stock pot should be chilled", "the solid lump of dripping"),
    "tm20_flight_nlg": ('flight_detail(airline="United")', "Alright, perfect so that is United Airlines as well."),
    "tm20_hotel_nlg": ('hotel_detail(amenity="a balcony")', "Yes, the rooms have a balcony."),
    "tm20_music_nlg": ('music(name_album="Losing Sleep",name_artist="Chris Young")', "How about Losing Sleep"),
    "tm20_restaurant_nlg": (
        'restaurant(name_restaurant="The Sandwich Spot",location="1010 Pacific Avenue")',
        "Next, The",
    ),
    "tm20_sport_nlg": ('mls(day_match="today",time_match="4:30 p.m")', "Their next game is today at 4:30 p.m."),
    "tm19_movie_nlg": ('movie_ticket(price_ticket_accept="$52")', "ok, your total will be $52, is that ok?"),
    "top_split2": ("Where can we take the kids", "GET_EVENT"),
    "WikiSQL": ("the table has columns no , date , round", "select round from table where circuit = assen"),
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A data folder. Excerpts stand in for the files that ../shared lacks."""
    folder = tmp_path_factory.mktemp("data")
    for archive in (SHARED / "data" / "text").glob("*.tar.xz"):
        shutil.unpack_archive(archive, folder)
    shutil.copytree(folder / "taskmaster/excerpt", folder / "taskmaster", dirs_exist_ok=True)
    trees = (folder / "top/trees/train.clean.seq").read_text().splitlines()
    words = (" ".join(re.sub(r"\[\S+|\]", "", tree).split()) for tree in trees)
    (folder / "top/train.tsv").write_text("".join(f"{x}\t{x}\t{tree}\n" for x, tree in zip(words, trees, strict=True)))
    with tarfile.open(folder / "wikisql/data.tar.bz2", "w:bz2") as archive:
        for name, source in (("train", "dev"), ("dev", "dev"), ("test", "test")):
            for suffix in ("jsonl", "tables.jsonl"):
                archive.add(folder / f"wikisql/reconstructed/{source}.{suffix}", f"data/{name}.{suffix}")
    return folder


def convert(task, data):
    entry = CATALOG.tasks[task]
    files = {split: [data / path for path in paths] for split, paths in entry.files.items()}
    return import_object(f"cl_core.text.data.converters.{entry.converter}")(files, **entry.options)


@needs_shared
@pytest.mark.parametrize("task", PAIRS)
def test_counts_pairs_and_the_draw(data, task):
    pools = convert(task, data)
    text, target = PAIRS[task]
    assert any(x.input.startswith(text) and x.targets[0].startswith(target) for pool in pools.values() for x in pool)
    if task in EXCERPT_COUNTS:
        assert sum(map(len, pools.values())) == EXCERPT_COUNTS[task]
    else:
        assert tuple(len(pools.get(split, [])) for split in ("train", "validation", "test")) == COUNTS[task]
        for path in (path for paths in CATALOG.tasks[task].files.values() for path in paths):
            check_download(data / path, CATALOG.downloads[path])
    if task in COUNTS or task == "top_split2":
        drawn = draw(Selection(CATALOG.tasks[task].labels, "keep", False).filtered(pools))
        assert all(len(drawn[split]) >= size for split, size in (("train", 3000), ("validation", 256), ("test", 256)))
        assert sum(len(set(pool)) for pool in drawn.values()) == len(set().union(*drawn.values()))


@needs_shared
def test_slots(data):
    assert sum(x.targets == (NO_SLOTS,) for x in convert("atis_slot", data)["train"]) == 17
    upstream = convert("mit_movie_eng", data)
    for file in (data / "mit_movie").glob("*.bio"):
        file.write_text(re.sub(r"(?m)^(\S+)\t(\S+)$", r"\2\t\1", file.read_text()))
    assert convert("mit_movie_eng", data) == upstream


def test_all_twenty_tasks_are_covered():
    shipped = {name for name, task in CATALOG.tasks.items() if task.files and not task.is_benchmark}
    assert PAIRS.keys() == shipped - {"wikipedia", "piqa"}


@needs_shared
def test_the_wikipedia_probe_has_each_sentence_and_none_of_its_questions(data):
    pools = convert("wikipedia", data)
    assert {split: len(pool) for split, pool in pools.items()} == {"train": 0, "validation": 392, "test": 393}
    assert pools["validation"][0].input.startswith("Plans to artificially oxygenate")


def test_the_right_option_of_piqa_comes_first(tmp_path):
    (tmp_path / "piqa").mkdir()
    (tmp_path / "piqa/valid.jsonl").write_text('{"goal": "cut bread", "sol1": "a spoon", "sol2": "a knife "}\n' * 2)
    (tmp_path / "piqa/valid-labels.lst").write_text("1\n0\n")
    assert [x.targets for x in convert("piqa", tmp_path)["test"]] == [("a knife", "a spoon"), ("a spoon", "a knife")]


def test_wikisql_gives_the_papers_example():
    record = {"question": "What Rank has a Team of Roma?", "sql": {"sel": 0, "agg": 0, "conds": [[2, 0, "roma"]]}}
    assert wikisql_pair(record, ["Rank", "Name", "Team", "Goals", "Appearances", "Minutes played"]) == (
        "the table has columns rank , name , team , goals , appearances , minutes played and key words max , min , "
        "count , sum , avg , = , > , < , op , select , where , and , col , table , caption , page , section , op , "
        "cond , question , agg , aggops , condops - - what rank has a team of roma ?",
        "select rank from table where team = roma",
    )


def test_underscores_in_intents_become_spaces():
    examples = Selection(None, CATALOG.tasks["banking"].underscores, False).finished(
        [Example("a_b", ("c_d",))], "test", 9
    )
    assert examples == [Example("a_b", ("c d",))]
