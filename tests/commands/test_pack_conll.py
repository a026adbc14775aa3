"""Token files, against a plain reading."""

import re

import pytest
from packing import true_counts


def decode(packed, field):
    words = packed[f"vocabulary/{field}"]
    return [[words[code] for code in codes] for codes in packed.samples(field, "token")]


def test_real_file(pack, real_data):
    path = real_data / "conll" / "wnut17train.conll"
    packed = pack.shared(path)
    blocks = re.split(r"\n\s*\n", path.read_text().strip())
    sentences = [[line.split("\t") for line in block.split("\n")] for block in blocks]
    for column, field in enumerate(["tokens", "tags"]):
        expected = [[row[column] for row in rows] for rows in sentences]
        assert decode(packed, field) == expected
        assert packed[f"vocabulary/{field}"] == sorted({word for row in expected for word in row})
    true = true_counts(real_data, "conll", path.name)
    assert f"{true['sentences']} samples, {true['tokens']} token rows" in packed.stdout


def test_spaces_documents_and_hashes(pack):
    text = "-DOCSTART- -X- O\n\n# id = 1\n# SYM O\n#tag  NN B-X \n \n\n# a = b\nGo VB O\n"
    packed = pack.shared(("train.txt", text), chunk_bytes=1)
    assert decode(packed, "tokens") == [["#", "#tag"], ["Go"]]
    assert decode(packed, "column_2") == [["SYM", "NN"], ["VB"]]
    assert decode(packed, "tags") == [["O", "B-X"], ["O"]]
    assert "comments (2), -DOCSTART- (1)" in packed.notes


def test_tabs_allow_spaces_in_tokens_and_names_choose_columns(pack):
    text = '#\tx\tO\nNew York\tx\tB-LOC\n\n# a remark\n"\tx\tO\n'
    packed = pack(("a.tsv", text), "--names", "word,-,ner")
    assert decode(packed, "word") == [["#", "New York"], ['"']]
    assert set(packed.attributes) == {"word", "ner", "offsets/token"}


@pytest.mark.parametrize(
    ("block", "field"),
    [("5.1\t3\tsetosa\n" * 5, "x"), ("5\t3\tsetosa\n" * 150, "x"), ("5\tNUM\n" * 5, "tokens")],
    ids=["fractions", "long blocks", "sentences"],
)
def test_blank_rows_do_not_make_a_table_a_token_file(pack, block, field):
    assert field in pack(("a.tsv", "\n".join([block] * 3)))


def test_tokens_numbered_from_zero(pack):
    packed = pack(("a.conll", "0 a O\n1 b O\n\n0 c O\n"))
    assert decode(packed, "tokens") == [["a", "b"], ["c"]]


def universal(*rows):
    return "".join(f"{n}\t{form}\t_\tX\t_\t_\t{head}\tdep\t_\t_\n" for n, form, head in rows) + "\n"


def test_universal_dependencies(pack):
    first = universal(
        ("1-2", "zum", "_"), (1, "zu", 3), (2, "dem", 3), (3, "Haus", 0), (3.1, "x", "_")
    )
    packed = pack(
        ("a.conllu", f"# text = zum Haus\n{first}# sent_id = 2\n{universal((1, '#', 0))}")
    )
    assert decode(packed, "tokens") == [["zu", "dem", "Haus"], ["#"]]
    assert packed["head"].tolist() == [2, 2, -1, -1]
    assert packed.attributes["head"]["indexes"] == "token"
    assert "multiword tokens and empty nodes (2)" in packed.notes
    assert "has_head" not in packed


@pytest.mark.parametrize("head", ["head", "parent"])
def test_a_sentence_with_a_missing_head_has_a_flag(pack, shardeal, head):
    heads = [(0, 1), ("_", "_"), (2, "_"), (2, 0)]
    text = "".join(universal((1, "a", first), (2, "b", second)) for first, second in heads)
    packed = pack.shared(("a.conllu", text), "--names", f"-,w,-,-,-,-,{head},-,-,-", chunk_bytes=30)
    assert packed[head].tolist() == [-1, 0, -1, -1, 1, -1, 1, -1]
    assert packed[f"has_{head}"].tolist() == [True, False, False, True]
    assert "heads that are '_', stored as -1: 3" in packed.notes
    assert f"where has_{head}" in shardeal("inspect", pack.output).stdout


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("a\tO\nb O\n", "a.conll:2: the line has 1 column between tabs, and the first token has 2"),
        (
            universal((1, "a", 2)),
            "a.conll:2: the sentence that ends here has 1 tokens, and the head",
        ),
        (
            universal((1, "a", 0), (2, "b", 1), (1, "c", 0)),
            "a.conll:3: expected the token number 3, not '1'; a blank line must end each sentence",
        ),
        (universal((1, "a", 0), (2, "b", 1), (4, "c", 2)), "a.conll:3: expected the token number"),
        ("\n\n", "a.conll holds no tokens"),
    ],
)
def test_faults_name_file_and_line(pack, text, saying):
    pack.refuses(("a.conll", text), saying=saying)
