"""The shapes in which people have text, and data that would make a score meaningless."""

import json

import datasets
import openpyxl
import pandas as pd
import pytest
from sacrebleu.metrics import BLEU
from support import build, command, plan_of, steps_of, text_config, write_csv

from cl_core.config.schema import Task
from cl_core.config.text import Backbone
from cl_core.errors import UserError
from cl_core.files import read_json
from cl_core.metrics.bleu import bleu
from cl_core.text.data.user_tasks import read_file
from cl_core.text.model.sequences import Template
from cl_core.text.model.tokenizer import BuiltInTokenizer


def read(path, content=None, notes=None, **options):
    if path.suffix == ".parquet" and content:
        pd.DataFrame(content).to_parquet(path)
    elif content:
        path.write_text("\n".join(map(json.dumps, content)))
    examples, _ = read_file(path, Task(train=path, **options), (notes if notes is not None else []).append)
    return [(x.input, *x.targets) for x in examples]


def chat(*turns, key="messages", names=("role", "content")):
    return {key: [dict(zip(names, turn, strict=True)) for turn in turns]}


def notes_of(tmp_path, train, test=None, settings=None, method="finetune", header=("input", "target"), **task):
    config = text_config(tmp_path, [method], orders={"o": ["t"]}, settings=settings or {})
    files = {
        name: write_csv(tmp_path / f"{name}.csv", rows, header)
        for name, rows in (("train", train), ("test", test))
        if rows
    }
    config["tasks"] = {"t": files | task}
    return "\n".join(plan_of(config).studies["s"].notes)


def refusal(word, *arguments, **options):
    """What the captions say once the config allows what stopped it."""
    with pytest.raises(UserError, match=rf"If this is intended, add `allow: \[{word}\]`"):
        notes_of(*arguments, **options)
    return notes_of(*arguments, **options, allow=word)


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
def test_chats(tmp_path, suffix):
    file, notes = tmp_path / f"a{suffix}", []
    rows = [
        chat(("system", "Be brief."), ("user", "hi"), ("assistant", "007")),
        chat(("user", "a"), ("assistant", "b"), ("user", "c"), ("assistant", "d")),
    ]
    long = ("user: a\nassistant: b\nuser: c", "d")
    assert (read(file, rows, notes), notes) == ([("Be brief.\nhi", "007"), long], [])
    assert read(file, rows, notes, input="user", target="assistant") == [("hi", "007"), long]
    assert "the system turns of 1 chats are not read" in notes[0]
    assert read(file, [chat(("human", "a"), ("gpt", "b"), key="conversations", names=("from", "value"))]) == [
        ("a", "b")
    ]
    pair = chat(("user", [{"type": "text", "text": "a"}]), key="prompt") | chat(("assistant", "b"), key="completion")
    assert read(file, [pair], input="prompt", target="completion") == [("a", "b")]
    with pytest.raises(UserError, match="must end with the assistant's answer"):
        read(file, [chat(("assistant", "a"), ("user", "b"))])
    with pytest.raises(UserError, match="a turn holds more than text"):
        read(file, [chat(("user", [{"type": "image"}]), ("assistant", [{"type": "image"}]))])
    with pytest.raises(UserError, match="Set `input: user` and `target: assistant`"):
        read(file, rows, input="messages", target="messages")
    assert read(file, [{"input": "q", "answers": {"text": ["a", "b"]}}], target="answers.text") == [("q", "a", "b")]


def test_alpaca_may_lack_its_input_but_not_misspell_it(tmp_path):
    rows = [{"instruction": "a", "output": "x"}, {"instruction": "b", "input": "c", "output": "y"}]
    columns = {"input": ["instruction", "input"], "target": "output"}
    assert read(tmp_path / "a.jsonl", rows, **columns) == [("a", "x"), ("b c", "y")]
    for broken in ([rows[0]], [rows[0] | {"inptu": "lost"}, rows[1]]):
        with pytest.raises(UserError, match=r"a\.jsonl:1: unknown column 'input'"):
            read(tmp_path / "a.jsonl", broken, **columns)


def test_super_natural_instructions(tmp_path):
    shown = [{"input": "shown", "output": "z"}]
    task, notes = (
        {"Definition": ["Sort."], "Positive Examples": shown, "Instances": [{"input": "a", "output": ["x", "y"]}]},
        [],
    )
    assert read(tmp_path / "a.json", [task], notes, target="output") == [("a", "x", "y")]
    assert "`input: [Definition, input]`" in notes[0]
    assert read(tmp_path / "a.json", input=["Definition", "input"], target="output") == [("Sort. a", "x", "y")]


def test_a_list_of_different_slots_is_one_answer(tmp_path):
    def answers(target):
        return read(tmp_path / "a.jsonl", [{"input": "a", "target": target}], metric="joint_goal_accuracy")[0][1:]

    assert answers(["city: Paris", "day: Monday"]) == ("city: Paris; day: Monday",)
    assert answers(["day: mon", "day: Monday"]) == ("day: mon", "day: Monday")
    with pytest.raises(UserError, match="may be one answer or several"):
        answers(["day: mon", "day: tue", "city: Rome"])


def test_xlsx_rounds_as_excel_does_and_names_a_formula_without_a_value(tmp_path):
    book, cases = openpyxl.Workbook(), [(2.5, "0"), (0.125, "0.00"), (-2.5, "00"), (1.005, "0.00"), (-0.2, "0")]
    book.active.append(["input", "target"])
    for row, (value, form) in enumerate(cases, start=2):
        book.active.append(["a", value])
        book.active.cell(row, 2).number_format = form
    book.save(file := tmp_path / "a.xlsx")
    assert [answer for _, answer in read(file)] == ["3", "0.13", "-03", "1.01", "0"]
    book.active.append(['="a"', "=1+1"])
    book.save(file)
    with pytest.raises(UserError, match=r"row 7: a cell \(A7\) holds a formula without its value"):
        read(file)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("мой чайник не работает", "cp1251"),
        ("η παραγγελία δεν ήρθε", "cp1253"),
        ("注文が届きません", "cp932"),
        ("zażółć gęślą jaźń", "cp1250"),
    ],
)
@pytest.mark.parametrize("english", [0, 200])
def test_another_code_page_is_never_garbled(tmp_path, text, encoding, english):
    rest = "where is my order,late\n" * english
    (file := tmp_path / "a.csv").write_bytes(f"input,target\n{text},x\n{rest}".encode(encoding))
    with pytest.raises(UserError, match=r"a\.csv:2: this is not UTF-8.* set `encoding"):
        read(file)
    assert read(file, encoding=encoding)[0] == (text, "x")


def test_windows_1252_that_looks_like_utf_8_in_places(tmp_path):
    (file := tmp_path / "a.csv").write_bytes("input,target\n„Gruß“ aus München,x\n".encode("cp1252"))
    assert read(file, notes=(notes := [])) == [("„Gruß“ aus München", "x")]
    assert "it reads '„Gruß“ München,x'. If that is wrong, set `encoding`" in notes[0]


@pytest.mark.parametrize(
    ("reference", "near", "tokenizer"),
    [
        ("您的订单明天送到。", "您的订单后天送到。", "zh"),
        ("ご注文はあしたとどきます", "ご注文はあさってとどきます", "char"),
        ("สินค้าจะมาถึงพรุ่งนี้", "สินค้าจะมาถึงวันนี้", "char"),
        ("the parcel for 李 comes on monday", "the parcel for 李 comes on friday", "13a"),
        ("заказ придёт к вам завтра", "заказ придёт к вам сегодня", "13a"),
    ],
)
def test_bleu_splits_the_references_script(reference, near, tokenizer):
    assert bleu([reference], [[reference]]) == pytest.approx(100)
    expected = BLEU(lowercase=True, tokenize=tokenizer).corpus_score([near], [[reference]]).score
    assert bleu([near], [[reference]]) == pytest.approx(expected) and expected > 30


def test_bleu_of_short_answers():
    # Three of four words, and one of two pairs.
    assert bleu(["red car", "old bus"], [["red car"], ["old van"]]) == pytest.approx(100 * (3 / 4 * 1 / 2) ** 0.5)


def test_sacrebleus_signature_is_recorded(tmp_path):
    config = text_config(tmp_path, orders={"o": ["pets"]}, settings={"epochs": 1})
    config["tasks"]["pets"]["metric"] = "bleu"
    build(config)
    signature = read_json(tmp_path / "out/runs/s/o/finetune/seed0/run.json")["sacrebleu"]["pets"]
    assert signature.startswith("nrefs:1|case:lc|eff:no|tok:13a|smooth:exp|version:") and signature.endswith("|order:1")


TRAIN = [(f"ticket {number}", ["good", "bad"][number % 2]) for number in range(10)]


def test_what_makes_a_score_meaningless_is_said_while_planning(tmp_path):
    assert notes_of(tmp_path, TRAIN, [("new", "good"), ("good or bad", "bad")]) == ""
    assert "1 of 2 test inputs are also training inputs" in notes_of(
        tmp_path, TRAIN, [("Ticket  1", "bad"), ("b", "good")]
    )
    assert "2 of 2 test answers never occur" in refusal("unseen_answers", tmp_path, TRAIN, [("a", "0"), ("b", "1")])
    for rows, metric in (
        ([(f"[{y}] {x}", y) for x, y in TRAIN], "exact_match"),
        ([(f"say {x}.", x) for x, _ in TRAIN], "bleu"),
    ):
        assert "inputs contain their own answer" in refusal("answers_in_inputs", tmp_path, rows, metric=metric)
    quiz = [(f"{x}\nAnswer:", y) for x, y in TRAIN]
    assert "8 of 8 training examples hold the text of" in refusal("question", tmp_path, quiz, method="lamol_t")
    assert notes_of(tmp_path, quiz) == ""
    (tmp_path / "mine.py").write_text("def half(predictions, references): return 50")
    assert "score 50.0 under mine.py:half" in refusal("metric", tmp_path, TRAIN, metric=f"{tmp_path}/mine.py:half")
    with pytest.raises(UserError, match="no test answer occurs in training: all are '-1'"):
        notes_of(tmp_path, TRAIN, [("a", "-1"), ("b", "-1")])


def test_a_hidden_label_of_the_hub_is_called_that(tmp_path):
    features = datasets.Features({"input": datasets.Value("string"), "target": datasets.ClassLabel(names=["no"])})
    datasets.Dataset.from_dict({"input": ["a"], "target": [-1]}, features).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(UserError, match="row 1: a cell holds a hidden label"):
        read(tmp_path / "a.parquet")


@pytest.mark.parametrize("limits", [{"max_input_words": 20, "max_tokens": 512}, {}])
def test_a_cut_that_removes_the_question(tmp_path, limits):
    rows = [("the day " * 30, f"what is {number}", "no") for number in range(10)]
    task = {"header": ("passage", "question", "target"), "input": ["passage", "question"]}
    notes = refusal("cuts", tmp_path, rows, settings=limits, **task)
    assert "8 of 8 training inputs lose their whole column 'question'" in notes and "7 of 8 different" in notes
    assert notes_of(tmp_path, rows, settings=limits | {"cut_input": "start"}, **task) == ""


@pytest.mark.parametrize(("where", "kept"), [("end", " a b\nc d"), ("start", " c d e f"), ("middle", " a b e f")])
def test_where_an_input_is_cut(where, kept):
    template = Template(BuiltInTokenizer(), Backbone(max_input_words=4, cut_input=where), 64)
    for item in (*template.encode("t", [("a b\nc d e f", "x")]), *template.questions("t", ["a b\nc d e f"], 8)):
        assert template.tokenizer.decode(item.tokens[item.prompt_end : item.input_end]) == kept


def test_labels_match_however_an_accent_is_stored(tmp_path):
    assert notes_of(tmp_path, [(x, "café") for x, _ in TRAIN], labels=["cafe\u0301"]) == ""


def test_check_shows_the_data_and_writes_nothing(tmp_path, capsys):
    config = text_config(tmp_path, orders={"o": ["pets", "clinc", "demo_intents"]}, settings={"max_input_words": 2})
    config["tasks"]["pets"]["allow"] = ["cuts"]
    command(config, "check")
    shown = " ".join(capsys.readouterr().out.split())
    assert (
        "pets, scored by exact_match" in shown and "train 24 3 median 3, up to 3 median 1, up to 1 24 test 6 3" in shown
    )
    assert (
        "\\nAnswer: " in shown and "clinc: its data is not downloaded yet" in shown and "demo_intents, scored" in shown
    )
    assert "Warning: pets: 16 of 24 different training inputs" in shown and not (tmp_path / "out").exists()


def test_a_pick_says_that_it_held_data_out_and_can_refit(tmp_path):
    config = text_config(
        tmp_path, orders={"o": ["pets"]}, settings={"epochs": 1}, sweep={"lr": [0.01, 0.02]}, pick="ap"
    )
    said = "no model here, baselines included, saw all of it"
    assert said in (build(config) / "summary.md").read_text()
    [tuned, _] = plan_of(config).studies["s"].runs
    config["studies"]["s"]["refit"] = True
    assert said not in (build(config) / "summary.md").read_text()
    [refitted, _] = (plan := plan_of(config)).studies["s"].runs
    del config["studies"]["s"]["refit"], config["studies"]["s"]["pick"]
    assert (refitted.selection, len(steps_of(plan, "train_task"))) == (tuned.selection, 4)
    assert refitted.evaluations == plan_of(config).studies["s"].runs[0].evaluations != tuned.evaluations
