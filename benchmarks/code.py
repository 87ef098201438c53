"""Generated code beside m2cgen's and tl2cgen's, each built with its usual optimisation.

Every contender is a program that reads the same rows, repeats them until it is warm, and prints
its best time for a pass and the sum of its predictions. benchmarks/code_drivers has the programs.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
from jinja2 import Template

import rulecraft as rc
from benchmarks.harness import OURS, Case, NotRun, Timed
from rulecraft.emit.targets import TARGETS
from rulecraft.ir.walk import tested_inputs
from rulecraft.verification.toolchains import require_toolchain
from rulecraft.verification.toolchains.commands import ENVIRONMENT, TOOLCHAINS

_ROWS, _COLUMNS = 10_000, 20
_DRIVERS = Path(__file__).with_name("code_drivers")
_M2CGEN = {
    "c": "export_to_c",
    "csharp": "export_to_c_sharp",
    "go": "export_to_go",
    "java": "export_to_java",
    "javascript": "export_to_javascript",
}


@cache
def _table():
    random = np.random.default_rng(0)
    X = random.normal(size=(3 * _ROWS, _COLUMNS))
    y = np.sin(X) @ random.normal(size=_COLUMNS) + X[:, 0] * X[:, 1] + random.normal(size=len(X))
    return X[_ROWS:], y[_ROWS:], X[:_ROWS]


@cache
def _model(n_trees):
    """A number is predicted, so that no contender has an array to allocate."""
    X, y, _ = _table()
    if n_trees == 1:
        from sklearn.tree import DecisionTreeRegressor

        return DecisionTreeRegressor(max_leaf_nodes=100, random_state=0).fit(X, y)
    from lightgbm import LGBMRegressor

    return LGBMRegressor(n_estimators=n_trees, num_leaves=31, verbose=-1).fit(X, y)


@cache
def _rules(n_trees):
    return rc.compile(_model(n_trees))


def _our_source(language, n_trees):
    option = TOOLCHAINS[language].naming_option
    return _rules(n_trees).to_code(language, **({option: "Model"} if option else {}))


def _m2cgen_source(language, n_trees):
    import m2cgen

    sys.setrecursionlimit(max(sys.getrecursionlimit(), 10_000))
    source = getattr(m2cgen, _M2CGEN[language])(_model(n_trees))
    if language == "go":
        return "package Model\n" + source.replace("func score(", "func Score(")
    return f"export {source}" if language == "javascript" else source


def _call(command, folder):
    environment = ENVIRONMENT | dict(os.environ)
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise NotRun((done.stdout + done.stderr).strip().splitlines()[0][:80])
    return done.stdout


def _build(language, folder, files):
    try:
        require_toolchain(language)
    except rc.RulecraftError as error:
        raise NotRun(str(error)) from None
    toolchain = TOOLCHAINS[language]
    for name, text in (files | dict(toolchain.project_files)).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    sources = [name for name in files if not name.endswith(".h")]
    for command in toolchain.build(folder, sources):
        _call(command, folder)


def _files(language, n_trees, is_ours, batch=False):
    toolchain = TOOLCHAINS[language]
    source = _our_source(language, n_trees) if is_ours else _m2cgen_source(language, n_trees)
    folder = "javascript" if language == "typescript" else language
    driver = Template((_DRIVERS / f"{folder}.j2").read_text(), trim_blocks=True).render(
        ours=is_ours,
        batch=batch,
        n_rows=_ROWS,
        n_columns=_COLUMNS,
        used=[int(column.name[1:]) for column in tested_inputs(_rules(n_trees).ir)],
    )
    files = {toolchain.model_file.format("Model"): source, toolchain.driver_file: driver}
    if language == "c" and is_ours:
        files["Model.h"] = _rules(n_trees).to_code("c", name="Model", header=True)
    return files


def _program(language, n_trees, is_ours, batch, threads):
    scratch = tempfile.TemporaryDirectory()
    folder = Path(scratch.name)
    _table()[2].astype("<f8").tofile(folder / "rows.bin")
    _build(language, folder, _files(language, n_trees, is_ours, batch))

    def run(keep=scratch):
        seconds, total = map(float, _call(TOOLCHAINS[language].run(folder), folder).split())
        return Timed(seconds, value=[total])

    # The program has repeated itself already, so the harness need not start it again.
    return cache(run)


def _tl2cgen(n_trees, threads):
    import tl2cgen
    import treelite

    scratch = tempfile.TemporaryDirectory()
    library = Path(scratch.name) / "model.so"
    model = treelite.frontend.from_lightgbm(_model(n_trees).booster_)
    tl2cgen.export_lib(model, "gcc", library, params={"quantize": 1, "parallel_comp": 2})
    predictor = tl2cgen.Predictor(library, nthread=1)
    matrix = tl2cgen.DMatrix(_table()[2], dtype="float64")
    return lambda keep=scratch: [predictor.predict(matrix).sum()]


def _case(title, language, n_trees, batch=False):
    contenders = {
        OURS: partial(_program, language, n_trees, True, batch),
        "m2cgen": partial(_program, language, n_trees, False, batch),
    }
    if batch:
        contenders["tl2cgen"] = partial(_tl2cgen, n_trees)
    name = f"{TARGETS[language].title}, {title}"
    return Case(name, contenders, answers=lambda total: total, serial=set(contenders), per=_ROWS)


def code(options):
    """Generated code, per row, through the typed entry point"""
    cases = [_case("100 boosted trees", language, 100) for language in _M2CGEN]
    cases += [_case("one tree of 100 leaves", language, 1) for language in _M2CGEN]
    cases.append(_case("100 boosted trees, in a batch", "c", 100, batch=True))
    return [case for case in cases if options.wants(case.name)]


def _compiling(language, threads):
    files = _files(language, 1_000, is_ours=True)

    def run():
        # Go would find the same source in its cache.
        unique = {name: f"{text}\n// {time.time_ns()}\n" for name, text in files.items()}
        with tempfile.TemporaryDirectory() as folder:
            _build(language, Path(folder), unique)

    return run


def code_compile(options):
    """Compiling the generated code for 1,000 boosted trees"""
    languages = [language for language in TOOLCHAINS if language != "javascript"]
    cases = [
        Case(TARGETS[language].title, {OURS: partial(_compiling, language)}, serial={OURS})
        for language in languages
    ]
    return [case for case in cases if options.wants(case.name)]
