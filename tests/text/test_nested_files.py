"""Examples are the same in JSON and YAML, however deep their list lies and whichever empty keys they leave out."""

import json
import random

import pytest
import yaml

from cl_core.config.schema import Task
from cl_core.errors import UserError
from cl_core.text.data.user_tasks import read_file

RASA = """\
version: "3.1"
nlu:
- intent: parcel
  examples: |
    - where is my [box]{"entity": "item"}
    - track it to [Lyon](city) or [NYC](city:New York): now # please

    - [a][{"entity": "x"}, {"entity": "y"}] note [sic] (really)
- synonym: box
  examples: |
    - carton
- intent: no
  examples:
  - text: |
      never mind
    metadata: {sentiment: neutral}
  - text: 007
responses:
  utter_hi: [{text: hello}]
"""


def read(path, content, **options):
    path.write_text(content, encoding="utf-8")
    task = Task(**{"train": path, "input": "text", "target": "intent"} | options)
    return [(x.input, *x.targets) for x in read_file(path, task, print)[0]]


@pytest.mark.parametrize("seed", range(30))
def test_nesting_and_omitted_keys_change_no_example(tmp_path, seed):
    stream = random.Random(seed)
    rows = [{"title": "t", "text": "x", "tags": ["a"], "tag_ids": [1]}]
    for n in range(8):
        title, text = stream.choice([(f"t{n}", ""), ("", f"x{n}"), (f"t{n}", f"é{n}")])
        rows.append({"title": title, "text": text, "tags": sorted(stream.sample("abc", n % 3)), "tag_ids": [n]})
    stream.shuffle(rows)
    expected = [(f"{x['title']} {x['text']}".strip(), ", ".join(x["tags"]) or "none") for x in rows]
    value = [{name: x for name, x in row.items() if x or stream.random() < 0.3} for row in rows]
    for depth in range(stream.randint(0, 3)):
        value = {"version": 1, f"level{depth}": value, "synonyms": [{"value": "v", "words": ["w"]}]}
    for name, content in (("a.json", json.dumps(value)), ("a.yml", yaml.safe_dump(value, allow_unicode=True))):
        assert read(tmp_path / name, content, input=["title", "text"], target="tags", metric="set_f1") == expected


def test_rasas_yaml_gives_its_intents_examples_without_entity_marks(tmp_path):
    assert read(tmp_path / "nlu.yml", RASA) == [
        ("where is my box", "parcel"),
        ("track it to Lyon or NYC: now # please", "parcel"),
        ("a note [sic] (really)", "parcel"),
        ("never mind", "no"),
        ("007", "no"),
    ]


def test_one_example_with_a_list_inside_is_that_example(tmp_path):
    line = '{"text": "a", "intent": "x", "entities": [{"start": 0}]}'
    assert read(tmp_path / "a.jsonl", line) == [("a", "x")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.yml", RASA.replace("- where", "where"), "a.yml:4: the example 'where is .* does not start with `- `"),
        ("a.yml", RASA.replace("intent: no", "intnet: no"), "a.yml:13: an entry of `nlu` needs `intent`"),
        ("a.yml", "- text: a\n intent: [", "a.yml:2: this is not valid YAML"),
        ("a.yml", "just words", "must be a list of examples"),
        ("a.yml", "", "holds no examples"),
        ("a.yml", "a: {train: [{text: a, intent: x}], test: [{text: b, intent: x}]}", r"\(a.train, a.test\)"),
        ("a.json", '[{"text": "a", "intent": "x"}, {"note": "b"}]', "item 2: this object has none of the keys"),
    ],
)
def test_what_cannot_be_read_is_refused_for_its_true_reason(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path / name, content)
