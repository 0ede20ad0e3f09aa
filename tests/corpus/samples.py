"""One small story in every format: {The night ferry, It, its} and {its captain, He}."""

import json

from metaopt.corpus import Mention, read_corpus

SENTENCES = [
    ["The", "night", "ferry", "docked", "."],
    ["It", "lost", "its", "captain", "."],
    ["He", "swam", "."],
]
WORDS = tuple(word for sentence in SENTENCES for word in sentence)
CHAINS = ((Mention(0, 3), Mention(5, 6), Mention(7, 8)), (Mention(7, 9), Mention(10, 11)))
CELLS = ["(0", "-", "0)", "-", "-", "(0)", "-", "(1|(0)", "1)", "-", "(1)", "-", "-"]


def conll(row="ferry\t0\t{index}\t{word}\t{cell}", header="(ferry); part 000", **changed):
    """`w3="(2)"` changes the cell of word 3."""
    lines, cells = [f"#begin document {header}"], iter(enumerate(CELLS))
    for sentence in SENTENCES:
        for (index, word), (number, cell) in zip(enumerate(sentence), cells, strict=False):
            lines.append(row.format(index=index, word=word, cell=changed.get(f"w{number}", cell)))
        lines.append("")
    return "\n".join([*lines, "#end document", ""])


def tabs(text):
    """CoNLL-U from rows with spaces."""
    lines = [line.strip() for line in text.strip().split("\n")]
    return "\n".join(x if x.startswith("#") else "\t".join(x.split()) for x in lines) + "\n\n"


CONLLU = tabs("""
    # newdoc id = ferry
    # global.Entity = eid-etype-head-other
    # meta::genre = news
    # newpar
    # sent_id = ferry-1
    # speaker = Ada
    # addressee = Bo
    1 The the DET DT _ 3 det _ Entity=(e1-vehicle-3
    2 night night NOUN NN Number=Sing 3 compound _ _
    3 ferry ferry NOUN NN Number=Sing 4 nsubj _ Entity=e1)
    4 docked dock VERB VBD _ 0 root _ SpaceAfter=No
    5 . . PUNCT . _ 4 punct _ _

    # sent_id = ferry-2
    1 It it PRON PRP _ 2 nsubj _ Entity=(e1-vehicle-1)
    2 lost lose VERB VBD _ 0 root _ _
    3 its its PRON PRP$ _ 4 nmod:poss _ Bridge=e1<e2|Entity=(e2-person-2(e1-vehicle-1)
    4 captain captain NOUN NN _ 2 obj _ Cxn=X|Entity=e2)|SpaceAfter=No
    5 . . PUNCT . _ 2 punct _ _

    # newpar
    # sent_id = ferry-3
    1 He he PRON PRP _ 2 nsubj _ Entity=(e2-person-1)
    2 swam swim VERB VBD _ 0 root _ _
    3 . . PUNCT . _ 2 punct _ _
""")

# A multiword token, a zero mention, an empty node inside a mention, and a mention in two pieces.
COREFUD = tabs("""
    # newdoc id = barco
    # global.Entity = eid-etype-head-other
    # sent_id = barco-1
    0.1 _ _ PRON _ _ _ _ 1:nsubj Entity=(e1--1)
    1 Bajó _ VERB _ _ 0 root 0:root _
    2-3 del _ _ _ _ _ _ _ _
    2 de _ ADP _ _ 4 case 4:case _
    3 el _ DET _ _ 4 det 4:det Entity=(e2[1/2]--3
    3.1 _ _ ADJ _ _ _ _ 4:amod _
    4 barco _ NOUN _ _ 1 obl 1:obl Entity=e2[1/2])
    5 ayer _ ADV _ _ 1 advmod 1:advmod _
    6 rojo _ ADJ _ _ 4 amod 4:amod Entity=(e2[2/2]--3)

    # sent_id = barco-2
    1 Ella _ PRON _ _ 2 nsubj 2:nsubj Entity=(e1--1)
    2 ríe _ VERB _ _ 0 root 0:root _
""")

RECORD = {
    "doc_key": "ferry_0",
    "sentences": SENTENCES,
    "clusters": [[[0, 2], [5, 5], [7, 7]], [[7, 8], [10, 10]]],
}
PIECES = {
    "doc_key": "ferry_0",
    "sentences": [
        ["[CLS]", "The", "night", "fer", "##ry", "docked", ".", "[SEP]"],
        ["[CLS]", "It", "lost", "its", "cap", "##tain", ".", "He", "swam", ".", "[SEP]"],
    ],
    "subtoken_map": [0, 0, 1, 2, 2, 3, 4, 4, 4, 5, 6, 7, 8, 8, 9, 10, 11, 12, 12],
    "sentence_map": [0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2],
    "clusters": [[[1, 4], [9, 9], [11, 11]], [], [[11, 13], [15, 15]]],
}

MUC = """<DOC>
<DOCNO> ferry </DOCNO>
<TXT>
<p> <COREF ID="1" MIN="night
 ferry">The night ferry</COREF> docked.
<COREF ID="2" TYPE="IDENT"
 REF="1">It</COREF> lost <COREF ID="3" REF="5" MIN="mate|captain"><COREF ID="4" REF="2">its</COREF>
captain</COREF>. </p>
<p> <COREF ID="5">He</COREF> swam. </p>
</TXT>
</DOC>
"""

ACE_TEXT = """<DOC>
<DOCID> ferry </DOCID>
<TEXT>
The night ferry docked. It lost its
captain. He swam.
</TEXT>
</DOC>
"""
ACE_2005 = '<charseq START="{}" END="{}">{}</charseq>'
ACE_2 = "<charseq><!-- string --><start>{}</start><end>{}</end></charseq>"


def apf(charseq=ACE_2005):
    plain = "\n ferry \n\nThe night ferry docked. It lost its\ncaptain. He swam."

    def span(words):
        start = plain.rindex(words)
        return charseq.format(start, start + len(words) - 1, words)

    def entity(*mentions):
        return "".join(
            f"<entity_mention><extent>{span(extent)}</extent><head>{span(head)}</head>"
            "</entity_mention>\n"
            for extent, head in mentions
        )

    ferry = entity(("The night ferry", "ferry"), ("It", "It"), ("its", "its"))
    captain = entity(("its\ncaptain", "captain"), ("He", "He"))
    return (
        '<?xml version="1.0"?>\n<!DOCTYPE source_file SYSTEM "apf.v5.1.1.dtd">\n'
        '<source_file URI="ferry.sgm">\n<document DOCID="ferry">\n'
        f"<entity>\n{ferry}</entity>\n<entity>\n{captain}</entity>\n</document>\n</source_file>\n"
    )


EVERY_FORMAT = {
    "conll": conll(),
    "conllu": CONLLU,
    "jsonlines": json.dumps(RECORD) + "\n",
    "pieces": json.dumps(PIECES) + "\n",
    "muc": MUC,
    "ace": apf(),
}


def save(folder, content, name="input"):
    """Under a name that tells nothing of the format, with ACE's text beside it."""
    (folder / "ferry.sgm").write_text(ACE_TEXT)
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(folder, content, **options):
    (document,) = read_corpus(save(folder, content), **options)
    return document


def essence(documents):
    return [(each.name, each.words, each.chains) for each in documents]


STORY = [("ferry", WORDS, CHAINS)]
