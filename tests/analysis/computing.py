"""Rules that compute, on a domain small enough to try every row of it."""

from itertools import product

from hypothesis import strategies as st

import rulecraft as rc

NUMBERS = [None, -2.0, 0.0, 1.0, 2.0, 3.0]
ROWS = [
    dict(zip(("a", "b", "t"), values, strict=True))
    for values in product(NUMBERS, NUMBERS, [None, "p", "pq", "q"])
]
HEAD = ["rulecraft 2", "input a: number", "input b: number", "input t: text"]
# With this first line, the rows of the domain are all that the other rules ever get.
FENCE = (
    "not ((a in (-2, 0, 1, 2, 3) or a is missing) and (b in (-2, 0, 1, 2, 3) or b is missing)"
    ' and (t in ("p", "pq", "q") or t is missing))'
)

constants = st.sampled_from(["0", "0.5", "1", "2", "3"])
operators = st.sampled_from(["<", "<=", ">", ">=", "=", "!="])


def expressions(*lets):
    names = st.sampled_from(["a", "b", *lets])

    def grown(part):
        other = part | constants
        return (
            st.builds("({} {} {})".format, part, st.sampled_from("+-*//"), other)
            | st.builds("({} {} {})".format, constants, st.sampled_from("-/"), part)
            | st.builds("{}({})".format, st.sampled_from(["abs", "floor", "ceil", "-"]), part)
            | st.builds(
                "{}({}, {})".format, st.sampled_from(["min", "max", "coalesce"]), part, other
            )
        )

    return st.recursive(names, grown, max_leaves=3)


def conditions(*lets):
    value = expressions(*lets)
    atom = st.one_of(
        st.builds("{} {} {}".format, value, operators, constants),
        st.builds("{} {} {}".format, value, operators, value),
        st.builds("{} is missing".format, value),
        st.sampled_from(['t starts with "p"', 't ends with "q"', 't contains "pq"', 't = "q"']),
    )
    joined = st.builds("{} {} {}".format, atom, st.sampled_from(["and", "or"]), atom)
    return atom | joined | st.builds("not ({})".format, atom)


@st.composite
def policy_lines(draw, labelled=True):
    outcome = st.sampled_from(['"no"', '"yes"']) if labelled else constants | expressions("r")
    extras = st.sampled_from(["", "", ' because "x"', " with cap = r", " with cap = a + 1"])
    lines = [f"let r = {draw(expressions())}"]
    for _ in range(draw(st.integers(1, 3))):
        lines.append(f"if {draw(conditions('r'))} then {draw(outcome)}{draw(extras)}")
    return lines + [f"otherwise {draw(outcome)}"] * draw(st.booleans())


@st.composite
def scorecard_lines(draw):
    lines = [f"let r = {draw(expressions())}", "scorecard", "start 500"]
    lines += ['odds of "yes" are even at 500 points and double every 20']
    lines += ['decide "yes" if score >= 500']
    for _ in range(draw(st.integers(1, 4))):
        lines.append(f"if {draw(conditions('r'))} add {draw(st.sampled_from([-9, -4, 4, 5]))}")
    return lines


def parsed(lines, labelled=True, fenced=False):
    head = [HEAD[0], 'predict y: "no", "yes"' if labelled else "predict y: number"]
    if "scorecard" not in lines:
        head.append("output cap: number")
    fence = [f"F: if {FENCE} then " + ('"no"' if labelled else "0")] * fenced
    return rc.parse("\n".join([*head, *HEAD[1:], lines[0], *fence, *lines[1:]]))


def lending(*lines, labels='"approve", "review", "decline"', base_dir=None):
    head = ["rulecraft 2", f"predict y: {labels}", "input debt: number", "input income: number"]
    return rc.parse("\n".join([*head, *lines]), base_dir)
