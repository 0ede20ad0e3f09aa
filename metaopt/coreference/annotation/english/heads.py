"""Reattach words where ClearNLP and Universal Dependencies (UD) choose different heads."""

from functools import partial
from itertools import pairwise, takewhile

from metaopt.coreference.annotation.tree import Node, Tree, bottom_up

# Expressions that act as one function word, with that word's relation.
FIXED = {
    ("such", "as"): "case",
    ("because", "of"): "case",
    ("due", "to"): "case",
    ("according", "to"): "case",
    ("instead", "of"): "case",
    ("prior", "to"): "case",
    ("rather", "than"): "cc",
    ("as", "well", "as"): "cc",
    ("so", "that"): "mark",
    ("as", "if"): "mark",
}
PARTICLES = {"out", "up", "down", "along", "off", "next", "from", "as", "except"}
MONTHS = {
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
}
FOREIGN_STARTS = {"san", "santa", "los", "las", "el", "hong", "buenos", "puerto", "sri"}
TITLES = {
    *("mr", "mrs", "ms", "miss", "dr", "doctor", "prof", "professor", "sir", "dame", "lord"),
    *("lady", "st", "saint", "king", "queen", "prince", "princess", "president", "senator"),
    *("captain", "general", "colonel", "judge", "justice", "aunt", "uncle", "father", "rev"),
}
SUBJECTS = ("nsubj", "nsubjpass", "csubj", "csubjpass")
PREDICATE_ADVERBS = {"here", "there", "where", "back", "out", "up", "down", "away", "over", "how"}
NOMINAL_ROLES = {"ccomp": "dobj", "pcomp": "pobj", "csubj": "nsubj"}
WEATHER_VERBS = {"rain", "snow", "hail", "drizzle"}
RAISING_VERBS = {"seem", "appear", "happen", "turn"}
SPEECH_VERBS = {
    *("say", "ask", "tell", "reply", "answer", "add", "write", "cry", "shout", "whisper"),
    *("explain", "state", "note", "think", "mutter", "exclaim", "call", "continue", "report"),
}
CLOSERS = {"(": ")", "[": "]", "{": "}", "“": "”", "‘": "’", '"': '"', "``": "''"}


def convert_coordination(tree: Tree) -> None:
    """Attach conjuncts and appositions to the first, and a conjunction to the next conjunct."""
    for node in tree:
        for conjunction in node.having("cc"):
            later = [n for n in node.having("conj") if n.index > conjunction.index]
            if later and conjunction.index > node.index:
                conjunction.attach(later[0])
    for node in bottom_up(tree):
        if node.relation in ("conj", "appos"):
            for sibling in node.having(node.relation):
                sibling.attach(node.head)


def convert_fixed_expressions(tree: Tree) -> None:
    for node in tree:
        for expression, relation in FIXED.items():
            if node.word != expression[0]:
                continue
            members = tree[node.index : node.index + len(expression)]
            tops = [member for member in members if member.head not in members]
            if tuple(member.word for member in members) != expression:
                continue
            if len(tops) > 1 and any(top.children or not top.head for top in tops):
                continue
            outside = [c for member in members for c in member.children if c not in members]
            head, own = tops[-1].head, tops[-1].relation
            node.attach(head, own if outside or not head else relation)
            for member in members[1:]:
                member.attach(node, "fixed")
            for child in outside:
                child.attach(node)


def convert_prepositions(tree: Tree) -> None:
    """Attach each preposition to its object. `labels.relabel` later replaces the label "prep"."""
    for node in bottom_up(tree):
        objects = node.having("pobj", "pcomp")
        if not objects and node.word in PARTICLES and node.relation == "prep":
            objects = [n for n in node.having("prep") if n.having("case")]  # "out of the house"
        if not objects and node.relation == "prep" and node.upos in ("ADP", "SCONJ"):
            objects = [n for n in node.having("amod", "advmod") if n.index > node.index]
        if not objects:
            continue
        fixed = node.having("fixed")
        is_clause = objects[0].upos in ("VERB", "AUX") and objects[0].relation == "pcomp"
        if node.relation in ("dative", "advmod", "acomp", "amod"):
            node.relation = "prep"
        objects[0].promote("mark" if is_clause else "case")
        for member in fixed:
            member.attach(node)
        if (node.word, objects[0].word) == ("in", "order") and (aim := objects[0].having("acl")):
            aim[0].promote("fixed")
            node.relation = "mark"
            objects[0].attach(node)


def convert_quantities(tree: Tree) -> None:
    """In "more than ten", attach "than" to "more". Analyse "at least" like "at home"."""
    for first, second in pairwise(tree):
        pair = (first.word, second.word)
        is_bound = pair in (("more", "than"), ("less", "than"), ("up", "to"))
        if is_bound and second.relation == "quantmod" and first.head is second.head:
            first.relation = "advmod"
            second.attach(first, "fixed")
        elif pair in (("at", "least"), ("at", "all")) and first.head is second and second.head:
            first.relation, second.relation = "case", "prep"


def convert_dates(tree: Tree) -> None:
    """In "4 July 1831" and "July 4, 1831", the day is the head."""
    for month in tree:
        if month.word not in MONTHS:
            continue
        numbers = month.having("nummod")
        days = [number for number in numbers if len(number.word) <= 2]
        for number in numbers:
            number.relation = "npadvmod"
        if days:
            days[0].promote("compound" if days[0].index > month.index else "nmod:unmarked")


def convert_names(tree: Tree) -> None:
    """Make a personal or foreign name flat: its first word heads the others and any title."""
    for node in tree:
        if node.upos != "PROPN" or node.relation == "compound":
            continue
        parts = _compound_ending_in(node, tree)
        if len(parts) < 2:
            continue
        titled = any(_is_title(part) for part in parts[:-1])
        if not (titled or node.name.endswith("PERSON") or parts[-2].word in FOREIGN_STARTS):
            continue
        given = takewhile(partial(_is_given_name, node), reversed(parts[:-1]))
        first, *rest = *reversed(list(given)), node
        if rest:
            first.attach(node)
            first.promote("flat")
        for part in rest:
            for child in list(part.children):
                child.attach(first)
            part.attach(first, "flat")
        for modifier in first.having("compound", "nmod"):
            if modifier.index < first.index:
                modifier.relation = "nmod:desc"


def _compound_ending_in(last: Node, tree: Tree) -> list[Node]:
    parts = [last]
    for node in reversed(tree[: last.index]):
        if node.relation != "compound" or node.head not in parts:
            break
        parts.insert(0, node)
    return parts


def _is_title(node: Node) -> bool:
    return node.word.rstrip(".") in TITLES


def _is_given_name(surname: Node, node: Node) -> bool:
    return node.upos == "PROPN" and node.name[2:] == surname.name[2:] and not _is_title(node)


def convert_parataxis(tree: Tree) -> None:
    """Make the first of two juxtaposed clauses the head. ClearNLP chooses the second."""
    for node in bottom_up(tree):
        earlier = [n for n in node.having("ccomp") if n.index < node.index]
        if node.head or not earlier or (node.lemma in SPEECH_VERBS and len(earlier) == 1):
            continue
        first = earlier[0]
        first.attach(None, node.relation)
        for clause in (*earlier[1:], node):
            clause.attach(first, "parataxis")


def convert_free_relatives(tree: Tree) -> None:
    """In "I know what happened", make "what" the object and attach the clause to it."""
    for node in tree:
        clause = node.head
        if node.word not in ("what", "whatever", "whoever") or not clause:
            continue
        role = NOMINAL_ROLES.get(clause.relation)
        is_embedded = clause.head and (role != "dobj" or clause.head.index < node.index)
        if role and is_embedded and clause.children[0] is node:
            is_predicate = clause.head and clause.head.lemma == "be" and role == "dobj"
            node.attach(clause.head, "attr" if is_predicate else role)
            clause.attach(node, "relcl")


def convert_copulas(tree: Tree) -> None:
    """Attach "be" to its predicate, except in "there is", where it remains the head."""
    for node in bottom_up(tree):
        if node.lemma != "be" or node.relation in ("aux", "auxpass"):
            continue
        if any(child.word != "it" for child in node.having("expl")):
            for subject in node.having("attr"):
                subject.relation = "nsubj"
        elif predicate := _predicate(node):
            if not node.having(*SUBJECTS):  # a question, such as "What is this?"
                for subject in node.having("attr"):
                    subject.relation = "attr" if subject is predicate else "nsubj"
            if predicate.relation in ("ccomp", "xcomp"):
                for subject in node.having(*SUBJECTS):
                    subject.relation = subject.relation[:5] + ":outer"
            predicate.promote("cop")


def _predicate(copula: Node) -> Node | None:
    later = [child for child in copula.children if child.index > copula.index]
    choices = (
        copula.having("acomp"),
        [child for child in copula.having("attr") if child.xpos == "WP"],
        copula.having("attr")[::-1],
        [child for child in later if child.relation == "prep"],
        [child for child in later if child.relation in ("ccomp", "xcomp")],
        [child for child in copula.having("advmod") if child.word in PREDICATE_ADVERBS],
    )
    return next((choice[0] for choice in choices if choice), None)


def convert_expletives(tree: Tree) -> None:
    """In "it rains" and "it is hard to say", "it" is expletive. The clause is the subject."""
    for node in tree:
        verb = node.head
        if node.word != "it" or node.relation not in SUBJECTS or not verb:
            continue
        clauses = [n for n in verb.having("ccomp", "xcomp") if n.index > verb.index]
        has_predicate = verb.having("acomp", "attr", "oprd")
        seems_that = verb.lemma in RAISING_VERBS and verb.having("ccomp")
        if verb.lemma in WEATHER_VERBS:
            node.relation = "expl"
        elif clauses and node.relation == "nsubjpass" and clauses[0].relation == "ccomp":
            node.relation, clauses[0].relation = "expl", "csubjpass"
        elif clauses and (has_predicate or seems_that or verb.lemma == "take"):
            node.relation, clauses[0].relation = "expl", "csubj"


def attach_punctuation(tree: Tree) -> None:
    """Attach each punctuation mark to the phrase that it delimits."""
    marks = {node for node in tree if node.relation == "punct" and not node.children}
    left = None
    waiting: list[Node] = []
    for node in tree:
        if node in marks:
            waiting.append(node)
            continue
        if left and waiting:
            phrase = _phrase_between(left, node)
            for mark in waiting:
                mark.attach(phrase)
        left, waiting = node, []
    for mark in waiting:
        mark.attach([*mark.path_to_root()][-1])
    _attach_pairs(tree, marks)


def _phrase_between(left: Node, right: Node) -> Node:
    """Return the dependent one of the phrases that end at `left` and start at `right`."""
    lefts, rights = list(left.path_to_root()), list(right.path_to_root())
    shared = set(lefts) & set(rights)
    meeting = lefts[-len(shared)]
    if meeting.index <= left.index:
        return rights[rights.index(meeting) - 1]
    return lefts[max(lefts.index(meeting) - 1, 0)]


def _attach_pairs(tree: Tree, marks: set[Node]) -> None:
    """Attach brackets and quotation marks to the head of the words that they enclose."""
    opened: list[Node] = []
    for node in tree:
        if node in marks and opened and node.word == CLOSERS[opened[-1].word]:
            opener = opened.pop()
            inside = [n for n in tree[opener.index : node.index] if n not in marks]
            if inside:
                top = min(inside, key=lambda n: len(list(n.path_to_root())))
                opener.attach(top)
                node.attach(top)
        elif node in marks and node.word in CLOSERS:
            opened.append(node)
