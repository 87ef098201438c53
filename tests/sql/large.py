"""Large models of known shapes, each with rows that reach far into it."""

import math
from functools import cache
from random import Random

from rulecraft import ir
from tests.sql.checks import model_of

NUMBERS = [ir.Input(f"x{at}", "number") for at in range(12)]
COLOUR = ir.Input("colour", "text", tuple("abcdefgAB"))
INPUTS = [*NUMBERS, COLOUR]
TEN = tuple(f"class {at}" for at in range(10))


def _test(random):
    if random.random() < 0.1:
        test = ir.In("colour", tuple(random.sample(COLOUR.levels, 3)), random.random() < 0.5)
    else:
        op = random.choice(["<=", "<", ">", ">="])
        test = ir.Compare(random.choice(NUMBERS).name, op, random.randrange(-40, 41) / 100)
    return ir.Or((test, ir.IsMissing(test.input))) if random.random() < 0.3 else test


def tree(random, n_leaves, leaf, balanced=False):
    if n_leaves == 1:
        return leaf()
    first = n_leaves // 2 if balanced else random.randrange(1, n_leaves)
    yes, no = (tree(random, size, leaf, balanced) for size in (first, n_leaves - first))
    rest = no.lines if isinstance(no, ir.Block) else (ir.Line(None, no),)
    return ir.Block((ir.Line(_test(random), yes), *rest))


def random_rows(count=200):
    random = Random(1)
    numbers = [at / 100 for at in range(-60, 61)] + [None, math.nan, math.inf, -math.inf] * 2
    numbers += [math.nextafter(at / 100, side) for at in range(-20, 21) for side in (-1, 1)]
    return [
        {column.name: random.choice(numbers) for column in NUMBERS}
        | {"colour": random.choice([*COLOUR.levels, None, "C", "a "])}
        for _ in range(count)
    ]


def _outcome(random, classes):
    counts = tuple(float(random.randrange(40)) for _ in classes)
    return ir.Outcome(random.choice(classes), counts)


def _single(n_leaves, classes, balanced=False):
    random = Random(0)
    block = tree(random, n_leaves, lambda: _outcome(random, classes), balanced)
    return model_of(INPUTS, block, classes), random_rows()


def boosted(n_trees, n_leaves=31, classes=("no", "yes")):
    random, n_scores = Random(0), len(classes) if len(classes) > 2 else 1
    members = tuple(
        ir.Member(tree(random, n_leaves, lambda: ir.Score((random.gauss(0, 0.1),))), at % n_scores)
        for at in range(n_trees)
    )
    scoring = ir.Scoring((0.25,) * n_scores, link="softmax" if n_scores > 1 else "logistic")
    return model_of(INPUTS, ir.Ensemble(scoring, members), classes), random_rows()


def forest(n_trees, classes, largest_count=30):
    random = Random(0)

    def leaf():
        counts = [random.choice([1, random.randrange(largest_count)]) for _ in classes[1:]] + [1]
        return ir.Score(tuple(count / sum(counts) for count in counts))

    members = tuple(ir.Member(tree(random, 12, leaf)) for _ in range(n_trees))
    scoring = ir.Scoring((0.0,) * len(classes), "mean")
    return model_of(INPUTS, ir.Ensemble(scoring, members), classes), random_rows()


def _chain(names, length=1000):
    block = ir.Block((ir.Line(None, ir.Outcome(-1.0)),))
    for depth in reversed(range(length)):
        test = ir.Compare(names[depth % len(names)], ">", float(depth))
        block = ir.Block((ir.Line(test, block), ir.Line(None, ir.Outcome(depth + 0.1))))
    values = [None, math.nan, math.inf, *map(float, range(0, 1010, 7)), 999.5]
    rows = [{"x0": value, "x1": other} for value in values for other in (value, 2000.0)]
    return model_of(NUMBERS[:2], block), rows


def _categories():
    levels = [f"区{at}'" if at % 3 else f"c{at}" for at in range(2500)]
    block = ir.Block(
        (
            ir.Line(ir.In("place", tuple(levels[:2000])), ir.Outcome("a")),
            ir.Line(ir.In("code", tuple(map(float, range(0, 4000, 2))), True), ir.Outcome("b")),
        )
    )
    inputs = [ir.Input("place", "text"), ir.Input("code", "number")]
    places = [*levels[::9], *levels[1995:2005], "C0", None]
    rows = [{"place": place, "code": float(at)} for at, place in enumerate(places)]
    return model_of(inputs, block, ("a", "b")), [*rows, {"place": None, "code": math.nan}]


def _policy():
    random = Random(0)

    def condition():
        parts = [ir.Not(_test(random)) if at == 0 else _test(random) for at in range(7)]
        return ir.And((*parts[:5], ir.Or(tuple(parts[5:])), ir.Compare("x0", ">", 0.0)))

    lines = tuple(ir.Line(condition(), _outcome(random, TEN[:3])) for _ in range(300))
    return model_of(INPUTS, ir.Block(lines), TEN[:3]), random_rows()


def _conditions():
    """One condition as deep as the language allows, and one of 1,200 ranges."""
    random = Random(0)
    deep = _test(random)
    for depth in range(47):
        deep = (ir.And, ir.Or)[depth % 2](
            (ir.Compare(f"x{depth % 12}", "<>"[depth % 2], 0.5), deep)
        )
    ranges = (ir.Between("x1", at / 2000, "<", "<=", (at + 0.5) / 2000) for at in range(1200))
    tests = (ir.Or(tuple(ranges)), deep, None)
    block = ir.Block(tuple(ir.Line(test, ir.Outcome(at + 0.5)) for at, test in enumerate(tests)))
    for at in range(5):
        test = ir.IsMissing(f"x{at + 2}", negated=True)
        block = ir.Block((ir.Line(test, block), ir.Line(None, ir.Outcome(float(at)))))
    return model_of(INPUTS, block), random_rows()


def _layer():
    """Exceptions over two ensembles with other classes, one of them used twice, and a gap."""
    two, rows = boosted(60, 8, (TEN[2], TEN[0]))
    three = ir.Use("forest.rules", forest(10, TEN[:3])[0])
    lines = (
        ir.Line(ir.Compare("x0", ">", 0.4), ir.Outcome(TEN[3])),
        ir.Line(ir.Compare("x1", ">", 0.3), three),
        ir.Line(ir.Compare("x2", "<", 0.0), ir.Use("boosted.rules", two)),
        ir.Line(ir.Compare("x3", "<", 0.2), three),
    )
    return model_of(INPUTS, ir.Block(lines), TEN[:4]), rows


BUILDERS = {
    "chain 1,000 deep on one input": lambda: _chain(["x0"]),
    "chain 1,000 deep on two inputs": lambda: _chain(["x0", "x1"]),
    "chain 22 deep": lambda: _chain(["x0", "x1"], 22),
    "chain 250 deep": lambda: _chain(["x0", "x1"], 250),
    "tree of 200 leaves": lambda: _single(200, TEN[:2]),
    "tree of 400 leaves": lambda: _single(400, TEN[:2]),
    "tree of 5,000 leaves": lambda: _single(5000, TEN[:3]),
    "full tree of depth 14": lambda: _single(2**14, TEN[:2], balanced=True),
    "100 trees of 31 leaves": lambda: boosted(100),
    "500 trees of 31 leaves": lambda: boosted(500),
    "2,500 stumps": lambda: boosted(2500, 2),
    "10 classes, boosted": lambda: boosted(100, 8, TEN),
    "10 classes, forest": lambda: forest(20, TEN),
    "3 classes, forest": lambda: forest(20, TEN[:3]),
    "2 classes, forest": lambda: forest(60, TEN[:2], largest_count=2000),
    "2,000 categories": _categories,
    "policy of 300 rules": _policy,
    "deep and long conditions": _conditions,
    "layer over ensembles": _layer,
}


@cache
def large(name):
    return BUILDERS[name]()
