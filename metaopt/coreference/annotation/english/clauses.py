"""Who heads a clause, and which subjects are empty."""

from metaopt.coreference.annotation.tree import Node, Tree, bottom_up

SUBJECTS = ("nsubj", "nsubjpass", "csubj", "csubjpass")
PLACES = {"here", "there", "where", "back", "out", "up", "down", "away", "over", "how"}
NOMINAL_ROLES = {"ccomp": "dobj", "pcomp": "pobj", "csubj": "nsubj"}
WEATHER = {"rain", "snow", "hail", "drizzle"}
SEEMING = {"seem", "appear", "happen", "turn"}
SAYING = {
    *("say", "ask", "tell", "reply", "answer", "add", "write", "cry", "shout", "whisper"),
    *("explain", "state", "note", "think", "mutter", "exclaim", "call", "continue", "report"),
}


def mend_parataxis(tree: Tree) -> None:
    """Of two clauses side by side, ClearNLP makes the second the head; UD makes it the first."""
    for node in bottom_up(tree):
        earlier = [n for n in node.having("ccomp") if n.index < node.index]
        if node.head or not earlier or (node.lemma in SAYING and len(earlier) == 1):
            continue
        first = earlier[0]
        first.attach(None, node.relation)
        for clause in (*earlier[1:], node):
            clause.attach(first, "parataxis")


def mend_free_relatives(tree: Tree) -> None:
    """In "I know what happened", "what" is the object and the clause describes it."""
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


def mend_copulas(tree: Tree) -> None:
    """Put "be" under its predicate, but for "there is", where it stays the verb."""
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
        [child for child in copula.having("advmod") if child.word in PLACES],
    )
    return next((choice[0] for choice in choices if choice), None)


def mend_empty_subjects(tree: Tree) -> None:
    """In "it rains" and "it is hard to say", "it" is empty, and any such clause is the subject."""
    for node in tree:
        verb = node.head
        if node.word != "it" or node.relation not in SUBJECTS or not verb:
            continue
        clauses = [n for n in verb.having("ccomp", "xcomp") if n.index > verb.index]
        has_predicate = verb.having("acomp", "attr", "oprd")
        seems_that = verb.lemma in SEEMING and verb.having("ccomp")
        if verb.lemma in WEATHER:
            node.relation = "expl"
        elif clauses and node.relation == "nsubjpass" and clauses[0].relation == "ccomp":
            node.relation, clauses[0].relation = "expl", "csubjpass"
        elif clauses and (has_predicate or seems_that or verb.lemma == "take"):
            node.relation, clauses[0].relation = "expl", "csubj"
