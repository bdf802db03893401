import gzip
import json
import subprocess
from operator import itemgetter

from tests.support.pipeline import REGRETD

LOSSES = "Values are losses: less is better."
TABLE = "region;a;b\n" + "".join(f"r{row % 5};0,{row % 7};0,{row % 3}\n" for row in range(200))
EVENTS = b'{"key":"named","losses":[1,0]}\nnot json\n{"losses":[0,1]}\n'


def test_sent_files_give_the_decisions_of_their_replay(pipeline, tmp_path):
    (tmp_path / "t.csv").write_text(TABLE)
    (tmp_path / "e.jsonl.gz").write_bytes(gzip.compress(EVENTS))
    arguments = [tmp_path / "t.csv", tmp_path / "e.jsonl.gz", "--key-column", "region", "--key", "rest"]
    sent = pipeline.command("send", *arguments)
    assert (sent.returncode, sent.stderr) == (
        0,
        f"{arguments[0]}: the experts are 'a', 'b'. {LOSSES}\nSent 203 events.\n",
    )
    pipeline.start()

    replayed = subprocess.run([*REGRETD, "replay", *arguments], capture_output=True).stdout.splitlines()
    committed = pipeline.decisions(202)
    for decision in committed:
        del decision["partition"], decision["offset"]
    assert sorted(committed, key=itemgetter("key")) == sorted(map(json.loads, replayed), key=itemgetter("key"))
    assert [(one["reason"], one["event"]) for one in pipeline.rejections(1)] == [("malformed", "not json")]

    def places(suffix, count):
        return {(message.key(), message.partition()) for message in pipeline.messages(suffix, count)}

    assert places("losses", 203) == places("decisions", 202)  # each went straight to its learner's home


def test_a_table_with_a_late_fault_sends_nothing_unless_it_is_piped(pipeline, tmp_path):
    table = "a,b\n" + "0.25,0.5\n" * 100_000 + "0.25,oops\n"
    (tmp_path / "t.csv").write_text(table)
    checked = pipeline.command("send", tmp_path / "t.csv")
    assert checked.returncode == 1
    assert "line 100002, column 2" in checked.stderr

    piped = pipeline.command("send", "-", input=table)
    assert piped.returncode == 1
    count = int(piped.stderr.split("Sent ")[1].split()[0].replace(",", ""))
    assert [message.key() for message in pipeline.messages("losses", count)] == [b"stdin"] * count
