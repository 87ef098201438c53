import pickle
import re
import subprocess
import sys

import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

import rulecraft as rc
from rulecraft.api.learning import scores
from rulecraft.learners.catalogue import LEARNERS
from tests.real_tables import TABLES, real_table
from tests.support import EXAMPLES, run_cli

PENGUINS = EXAMPLES / "penguins.csv"


def penguins(*options):
    return run_cli("learn", PENGUINS, "--target", "species", *options)


def learn(lines, *options):
    """With CART, which is quickest, unless the options name another algorithm."""
    arguments = ("-", "--target", "y", "--algorithm", "cart", *options)
    return run_cli("learn", *arguments, stdin="\n".join(lines))


def test_rules_go_to_standard_output_and_a_summary_to_standard_error():
    result = penguins()
    rules = rc.parse(result.stdout)
    assert rules.classes == ["Adelie", "Chinstrap", "Gentoo"]
    assert rules.ir.target.name == "species"
    for line in ("Rows: 344", "Columns read as text: island, sex", f"Rules: {rules.n_rules}"):
        assert line in result.stderr.splitlines()
    assert "Algorithm: tree" in result.stderr
    found = re.search(r"Held-out AUC \(344 rows\): (.+), and the teacher's: (.+)", result.stderr)
    assert 0.95 < float(found[1]) <= float(found[2]) + 0.01
    table = [line.split() for line in result.stderr.split("Rules  AUC\n")[1].splitlines()]
    assert table[0][0] == "2"
    assert float(table[0][1]) < float(table[-1][1])


@pytest.mark.parametrize(
    ("options", "algorithm"),
    [
        ("--max-rules 3 --max-depth 2", "tree"),
        ("--max-rules 3 --max-conditions 1", "list"),
        ("--max-rules 3 --points-to-double 50", "scorecard"),
        ("--max-rules 3 --criterion entropy", "cart"),
        ("--max-rules 300", "cart"),
        ("--no-prune", "c45"),
        ("--trees 3", "forest"),
    ],
)
def test_the_first_algorithm_that_takes_the_settings_is_used(options, algorithm):
    assert f"Algorithm: {algorithm}\n" in penguins(*options.split(), "--no-score").stderr


def test_cart_is_pruned_by_default_and_max_rules_caps():
    pruned, full, capped = (
        rc.parse(penguins("--algorithm", "cart", *options).stdout).n_rules
        for options in ([], ["--ccp-alpha", 0], ["--max-rules", 3])
    )
    assert capped <= 3 < pruned < full


@pytest.mark.parametrize(
    ("options", "score"),
    [
        ("id3 --max-depth 3", "Cross-validated"),
        ("c45 --confidence 0.1 --no-subtree-raising", "Cross-validated"),
        ("chaid --alpha-split 0.01 --ordinal island=Dream,Biscoe,Torgersen", "Cross-validated"),
        ("forest --trees 40 --max-features all --voting hard", "Out-of-bag"),
        ("forest --n-estimators 5 --no-bootstrap --jobs 1", "Cross-validated"),
        ("boosting --trees 10 --learning-rate 0.3 --subsample 0.8 --seed 1", "Cross-validated"),
    ],
)
def test_every_algorithm(tmp_path, options, score):
    result = penguins("--algorithm", *options.split(), "-o", tmp_path / "m.json")
    assert (result.exit_code, result.stdout) == (0, "")
    last = result.stderr.splitlines()[-1]
    assert last.startswith(score)
    assert float(last.split(": ")[1]) > 0.8
    assert rc.load(tmp_path / "m.json").n_rules > 2


@pytest.mark.parametrize("name", [name for name in TABLES if name not in ("insurance", "diamonds")])
def test_real_tables_need_no_options(name, tmp_path):
    X, y = real_table(name)
    X.join(y).to_csv(tmp_path / "t.csv", index=False)
    result = run_cli("learn", tmp_path / "t.csv", "--target", y.name, "--algorithm", "cart")
    texts = {column.name for column in rc.parse(result.stdout).inputs if column.type != "number"}
    assert texts == set(X.select_dtypes(exclude="number"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--algorithm c45 --max-rules 3", "--max-rules does not apply to c45"),
        ("--algorithm forest --trace", "--trace does not apply to forest"),
        ("--confidence 0.1 --trees 3", "--confidence and --n-estimators apply to different"),
        ("--increasing body_mass_g", "--increasing or --decreasing needs a number or two classes"),
        ("--increasing year --decreasing year", "--increasing and --decreasing both name 'year'"),
        ("--min-precision 0.5", "--min-precision needs"),
        ("--ordinal island=Dream", "--ordinal gives no place for 'Biscoe'"),
        ("--cutoff Adeli=0.2", "Did you mean 'Adelie'"),
        ("--max-depth 0", "--max-depth must be"),
        ("--ccp-alpha much", "--ccp-alpha must be"),
        ("--ignore iland", "no column 'iland'. Did you mean 'island'?"),
        ("--ignore species", "cannot be ignored"),
        ("--weight bill_depth_mm", "row 5, column 'bill_depth_mm': '' is not a weight"),
        ("--task regression", "row 2, column 'species': 'Adelie' is not a number"),
        ("--test-size 0.0001", "--test-size 0.0001 leaves none of 344 rows to test"),
        ("-o model.py", "`compile` turns those into code"),
    ],
)
def test_bad_options(options, message):
    result = penguins(*options.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("values", "options", "classes"),
    [
        (["0", "1.0"] * 10, [], [0, 1]),
        (["0", "1"] * 10, ["--task", "regression"], []),
        (range(30), [], []),
        (range(30), ["--task", "classification"], list(range(30))),
        (["0.5", "1.5"] * 10, [], []),
        (["01", "1"] * 10, [], ["01", "1"]),
        (["yes", "no"] * 10, [], ["no", "yes"]),
        (["TRUE", "FALSE"] * 10, [], [False, True]),
        (["same"] * 5, [], ["same"]),
    ],
)
def test_the_kind_of_target(values, options, classes):
    result = learn(["x,y", *(f"{at % 2},{value}" for at, value in enumerate(values))], *options)
    assert list(map(repr, rc.parse(result.stdout).classes)) == list(map(repr, classes))


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (["x,y"], [], "no rows"),
        (["y", "a", "b"], [], "no column to learn from"),
        (["x,y", "1,a", "2,"], [], "row 3, column 'y': '' is a missing target"),
        (["x,y", "1,a", "inf,b"], [], "row 3, column 'x': 'inf' is not finite"),
        (["x,y", "1,0.5"], ["--task", "classification"], "the target is continuous"),
        (["x,y", "1,0.5"], ["--algorithm", "id3"], "id3 predicts classes"),
        (["x,y", *(f"1,name{at}" for at in range(50))], [], "--task classification"),
        (
            ["x,y", *(f"{at},{at}" for at in range(1, 9)), "36,36"],
            [],
            "row 10, column 'x': '36' sums",
        ),
        (["t,y", *["a,1.5", "b,2.5"] * 4, "Average,2"], [], "row 10, column 't': 'Average' sums"),
    ],
)
def test_bad_tables(lines, options, message):
    result = learn(lines, *options)
    assert result.exit_code == 2
    assert message in result.stderr


def test_unlabelled_rows_can_be_left_out():
    result = learn(["x,y", "1,a", "2,", "3,b"], "--skip-unlabelled")
    assert "Left out 1 row with a missing target." in result.stderr
    assert "Rows: 2" in result.stderr


def test_identifiers_and_unnamed_columns_are_left_out_with_a_notice():
    lines = [",id,x,y", *(f"{at},C{at},{at % 2},{'ab'[at % 2]}" for at in range(40))]
    result = learn(lines)
    assert [column.name for column in rc.parse(result.stdout).inputs] == ["x"]
    assert "Left out column 'id'" in result.stderr
    assert "Left out column 1, which has no header" in result.stderr
    kept = learn(lines, "--type", "id=text", "--type", "column_1=number")
    assert [column.name for column in rc.parse(kept.stdout).inputs] == ["column_1", "id", "x"]


def test_an_ignored_column_is_not_read():
    result = learn(["x,z,y", "1,1,a", "2,2,b", "3,#REF!,b"], "--ignore", "z")
    assert [column.name for column in rc.parse(result.stdout).inputs] == ["x"]


def test_weights_decide():
    rules = rc.parse(learn(["x,w,y", "1,1,a", "1,1,a", "1,9,b"], "--weight", "w").stdout)
    assert rules.predict([{"x": 1}]).tolist() == ["b"]
    assert [column.name for column in rules.inputs] == ["x"]


def test_held_out_rows_are_in_proportion_and_not_learned_from():
    result = penguins("--algorithm", "cart", "--test-size", 0.25)
    assert "Rows: 258" in result.stderr
    assert "On the held-out rows:" in result.stderr
    options = ("--algorithm", "cart", "--test-size", 0.25, "--seed", 1)
    assert result.stdout != penguins(*options).stdout


def test_a_large_ensemble_is_scored_on_one_fold(monkeypatch):
    monkeypatch.setattr(scores, "_CELLS_FOR_ALL_FOLDS", 100)
    options = ("--algorithm", "boosting", "--trees", 5)
    assert "Validation accuracy (a second fit, without 1 row in 5)" in penguins(*options).stderr
    assert "accuracy" not in penguins(*options, "--no-score").stderr


def test_the_trace_goes_to_standard_error():
    result = penguins("--trace")
    assert result.stdout == penguins("--algorithm", "cart").stdout
    assert "flipper_length_mm" in result.stderr.split("Rows: 344")[0]


def test_the_output_never_overwrites_the_table(tmp_path):
    table = tmp_path / "t.csv"
    table.write_text("x,y\n1,a\n")
    (tmp_path / "link").symlink_to(table)
    assert run_cli("learn", table, "--target", "y", "-o", tmp_path / "link").exit_code == 2
    assert table.read_text() == "x,y\n1,a\n"


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        ([["learn", "--help"], ["score", "--help"], ["evaluate", "--help"]], {"numpy", "pyarrow"}),
        ([["learn", str(PENGUINS), "--target", "species"]], {"sklearn"}),
    ],
)
def test_what_is_not_imported(arguments, unwanted):
    program = (
        "import sys; from rulecraft.cli import main\n"
        f"for each in {arguments!r}: main(each, standalone_mode=False)\n"
        "print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert not unwanted & set(done.stdout.decode().splitlines()[-1].split())


RARE = ["x,y", *["0,1"] * 50, *["0,0"] * 950, *["1,1"] * 400, *["1,0"] * 600]


@pytest.mark.parametrize("algorithm", ["tree", "cart"])
def test_a_class_that_never_wins_is_ranked_and_reported(algorithm):
    result = learn(RARE, "--algorithm", algorithm)
    rules = rc.parse(result.stdout)
    assert rules.n_rules == 2
    assert rules.predict_proba([[0], [1]])[:, 1] == pytest.approx([0.05, 0.4], abs=0.005)
    assert "The model never predicts 1." in result.stderr
    assert re.search(r"AUC \(.+\): 0.7[45]", result.stderr)


@pytest.mark.parametrize("algorithm", ["cart", "scorecard", "boosting"])
@pytest.mark.parametrize("option", [("--cutoff", "1=0.2"), ("--cost", "1=4")])
def test_a_cutoff_is_recorded_and_scored(algorithm, option):
    result = learn(RARE, "--algorithm", algorithm, *option)
    rules = rc.parse(result.stdout)
    assert rules.predict([[0], [1]]).tolist() == [0, 1]
    assert rules.ir.target.cutoff.probability == 0.2
    assert "never predicts" not in result.stderr
    assert algorithm == "scorecard" or "accuracy (5 folds): 0.6750" in result.stderr


@pytest.mark.parametrize("algorithm", ["cart", "c45", "forest"])
def test_the_score_under_class_weights_is_named_for_what_it_is(algorithm):
    result = learn(RARE, "--algorithm", algorithm, "--class-weight", "balanced")
    found = re.search(r"balanced accuracy.*: (.+)", result.stderr)
    assert float(found[1]) == pytest.approx((400 / 450 + 950 / 1550) / 2, abs=1e-4)


def test_mined_rules_report_their_held_out_precision():
    options = ("--algorithm", "list", "--find", 1, "--min-precision", 0.3, "--max-flagged", 0.6)
    result = learn(RARE, *options)
    assert "flagged as 1: 50.0%, with precision 0.4000 and recall 0.8889" in result.stderr


@pytest.mark.parametrize("algorithm", ["tree", "list", "scorecard", "cart", "boosting"])
def test_an_order_and_a_direction_reach_the_rules(algorithm):
    cells = {"low": 1, "mid": 6, "high": 4, "top": 9}
    lines = ["g,y", *(f"{g},{int(at % 10 < n)}" for g, n in cells.items() for at in range(100))]
    options = ("--ordinal", "g=low,mid,high,top", "--increasing", "g", "--no-score")
    result = learn(lines, "--algorithm", algorithm, *options)
    rules = rc.parse(result.stdout)
    assert (rules.inputs[0].levels, rules.inputs[0].ordered) == (tuple(cells), True)
    shares = rules.predict_proba([[g] for g in cells])[:, 1].tolist()
    assert shares == sorted(shares) != shares[::-1]
    assert "The probability of 1 only rises with: g" in result.stderr


@pytest.mark.parametrize("algorithm", LEARNERS)
def test_how_the_file_was_read_reaches_the_rules(algorithm):
    lines = ["job,y", *["cook,a", "NA,b", " clerk,c", "clerk,c"] * 30]
    rules = rc.parse(learn(lines, "--algorithm", algorithm, "--no-score").stdout)
    assert (rules.inputs[0].missing, rules.inputs[0].spellings) == (("NA",), ((" clerk", "clerk"),))
    assert rules.predict([["cook"], [" clerk"]]).tolist() == ["a", "c"]


def test_imitating_a_rule_file_and_a_pickle(tmp_path):
    penguins("--algorithm", "forest", "--trees", 10, "--no-score", "-o", tmp_path / "forest.json")
    result = run_cli("learn", PENGUINS, "--imitate", tmp_path / "forest.json", "--max-rules", 4)
    rules = rc.parse(result.stdout)
    assert (rules.ir.target.name, rules.n_rules <= 4) == ("species", True)
    assert float(re.search(r"Fidelity on held-out rows.*: (.+)%", result.stderr)[1]) > 90

    table = pd.read_csv(PENGUINS).dropna()
    X = table[["bill_length_mm", "flipper_length_mm"]]
    table.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "knn.pkl").write_bytes(
        pickle.dumps(KNeighborsClassifier().fit(X, table["species"]))
    )
    arguments = ("learn", tmp_path / "t.csv", "--imitate", tmp_path / "knn.pkl", "--no-score")
    assert "--trust-pickle" in run_cli(*arguments).stderr
    rules = rc.parse(run_cli(*arguments, "--trust-pickle", "--max-rules", 4).stdout)
    assert [column.name for column in rules.inputs] == list(X)
    assert (rules.predict(X) == table["species"]).mean() > 0.9


def test_a_target_or_a_model_is_needed():
    result = run_cli("learn", PENGUINS)
    assert (result.exit_code, "Missing option '--target'" in result.stderr) == (2, True)


def test_one_row_gives_a_rule_and_no_score():
    result = learn(["x,y", "1,a"], "--algorithm", "tree")
    assert rc.parse(result.stdout).n_rules == 1
    assert "too few rows to estimate a score" in result.stderr
