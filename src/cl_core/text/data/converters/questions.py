"""WikiSQL and QA-SRL, in decaNLP's form, lower-cased as in the PCGR paper."""

import json
import re
import tarfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cl_core.text.data.converters import SPLITS, Files, Pairs, by_split, examples_of, lines_of
from cl_core.text.data.selection import Pools

AGGREGATES = ["", "max", "min", "count", "sum", "avg"]
OPERATORS = ["=", ">", "<", "op"]
SYMBOLS = "select, where, and, col, table, caption, page, section, op, cond, question, agg, aggops, condops"


def wikisql(files: Files) -> Pools:
    records = {}
    with tarfile.open(files["all"][0]) as archive:
        for member in archive:
            if member.name.endswith(".jsonl") and (file := archive.extractfile(member)):
                records[Path(member.name).name] = [json.loads(line) for line in file]
    pools: Pools = {}
    for split, name in zip(SPLITS, ("train", "dev", "test"), strict=True):
        headers = {table["id"]: table["header"] for table in records[f"{name}.tables.jsonl"]}
        pools[split] = examples_of(wikisql_pair(x, headers[x["table_id"]]) for x in records[f"{name}.jsonl"])
    return pools


def wikisql_pair(record: dict[str, Any], header: Sequence[str]) -> tuple[str, str]:
    sql, keywords = record["sql"], ", ".join([*AGGREGATES[1:], *OPERATORS, SYMBOLS])
    conditions = " and ".join(f"{header[column]} {OPERATORS[op]} {value}" for column, op, value in sql["conds"])
    query = f"select {AGGREGATES[sql['agg']]} {header[sql['sel']]} from table {conditions and 'where'} {conditions}"
    text = f"the table has columns {', '.join(header)} and key words {keywords} -- {record['question']}"
    return _spaced(text), _spaced(query)


def _spaced(text: str) -> str:
    return " ".join(re.findall(r"\w+|[^\w\s]", text.lower()))


def qasrl(files: Files) -> Pools:
    """The number of fields says what a line is: 1 a sentence, 9 a question with its answers."""

    def read(path: Path) -> Pairs:
        sentence = ""
        for fields in (line.lower().split("\t") for line in lines_of(path) if line.strip()):
            if len(fields) == 1:
                sentence = fields[0]
            elif len(fields) == 9:
                question = " ".join(slot for slot in fields[:8] if slot != "_")
                yield f"{sentence} {question}", fields[8].split(" ### ")[0]

    return by_split(files, read)
