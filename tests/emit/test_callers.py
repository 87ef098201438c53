"""Small programs that call generated code as its users would, with good rows and with bad ones."""

import os
import subprocess

import pytest

import rulecraft as rc
from rulecraft.verification.toolchains import require_toolchain, run_code
from rulecraft.verification.toolchains.commands import ENVIRONMENT, TOOLCHAINS
from tests.emit.corpus import MIXED, need_toolchain, random_ensemble

RULES = rc.parse("""
rulecraft 2
predict y: "可", "不可"
input 年収: number missing (-999, "NA")
input member: text in ("no", "yes")
input opened: date
A: if 年収 > 100 and member = "yes" and opened < 2024-03-01 then "可"
B: if 年収 is missing then "不可"
""")


def printed(language, folder, files, commands=None):
    need_toolchain(language)
    toolchain = TOOLCHAINS[language]
    for name, text in (files | dict(toolchain.project_files)).items():
        (folder / name).write_text(text, encoding="utf-8")
    for command in commands or [*toolchain.build(folder, list(files)), toolchain.run(folder)]:
        options = {"cwd": folder, "env": ENVIRONMENT | dict(os.environ), "encoding": "utf-8"}
        result = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options
        )
        assert result.returncode == 0, result.stdout
    return result.stdout.splitlines()


# What each caller of an untyped entry point prints for its six rows.
OUTCOMES = ["A", "B", "must be a number", "must be text", "must be a date", 'has no "member"']


def assert_outcomes(lines):
    assert len(lines) == len(OUTCOMES), lines
    assert lines[:2] == OUTCOMES[:2]
    assert all(expected in line for line, expected in zip(lines, OUTCOMES, strict=True)), lines


def test_javascript(tmp_path):
    caller = """
    import { decide } from "./model.js";
    const good = { 年収: " 150", member: true, opened: "2024-02-29T23:59" };
    const { member, ...lacking } = good;
    const changes = [{}, { 年収: undefined }, { 年収: "1,5" }, { member: 1 },
      { opened: "2023-02-29" }];
    for (const row of [...changes.map((change) => ({ ...good, ...change })), lacking]) {
      try { console.log(decide(row).rule); } catch (error) { console.log(error.message); }
    }
    """
    files = {"model.js": RULES.to_code("javascript"), "driver.js": caller}
    assert_outcomes(printed("javascript", tmp_path, files))


@pytest.mark.slow
def test_typescript_has_exact_types(tmp_path):
    caller = """
    import { decide, predict } from "./model";
    const row = { 年収: 1, member: "no", opened: null };
    const label: "可" | "不可" | null = predict(row);
    const share: number | null = decide(row).p_可;
    // @ts-expect-error
    const certain: string = predict(row);
    // @ts-expect-error
    predict({ 年収: 1, member: 1, opened: null });
    // @ts-expect-error
    predict({ 年収: 1, member: "no" });
    // @ts-expect-error
    decide(row).p_other;
    """
    files = {"model.ts": RULES.to_code("typescript"), "caller.ts": caller}
    command = ["tsc", "--strict", "--noEmit", "caller.ts"]
    assert printed("typescript", tmp_path, files, [command]) == []


@pytest.mark.slow
def test_java(tmp_path):
    caller = """
    import com.example.Loans;
    import java.util.*;
    final class Driver {
        public static void main(String[] arguments) {
            Object[][] changes = {
                {"other", 1}, {"年収", -999L}, {"年収", "1,5"}, {"member", 1},
                {"opened", java.time.Instant.EPOCH}, {"member", null},
            };
            for (Object[] change : changes) {
                Map<String, Object> row = new HashMap<>(Map.of(
                    "年収", new java.math.BigDecimal("150"), "member", true,
                    "opened", "2024-02-29 10:00"));
                row.compute((String) change[0], (key, old) -> change[1]);
                try {
                    System.out.println(Loans.decide(row).get("rule"));
                } catch (IllegalArgumentException error) {
                    System.out.println(error.getMessage());
                }
            }
            Loans.Row typed = new Loans.Row();
            assert Loans.predict(typed).equals("不可");
            typed.年収 = 5;
            assert Loans.predict(typed) == null;
        }
    }
    """
    source = RULES.to_code("java", name="Loans", package="com.example", unicode=True)
    assert '"不可"' in source
    commands = [
        ["javac", "-encoding", "UTF-8", "-d", ".", "Loans.java", "Driver.java"],
        ["java", "-ea", "Driver"],
    ]
    assert_outcomes(
        printed("java", tmp_path, {"Loans.java": source, "Driver.java": caller}, commands)
    )
    assert RULES.to_code("java").isascii()


@pytest.mark.slow
def test_csharp(tmp_path):
    caller = """
    using System;
    using System.Collections.Generic;
    using Example.Lending;
    (string, object)[] changes = {
        ("other", 1), ("年収", DBNull.Value), ("年収", "1,5"), ("member", 1),
        ("opened", DateTimeOffset.Now), ("member", null),
    };
    foreach (var (name, value) in changes) {
        var row = new Dictionary<string, object> {
            ["年収"] = 150m, ["member"] = true, ["opened"] = "2024-02-29 10:00", [name] = value,
        };
        if (value == null) row.Remove(name);
        try {
            Console.WriteLine(Loans.Decide(Loans.Row.From(row)).Rule);
        } catch (ArgumentException error) {
            Console.WriteLine(error.Message);
        }
    }
    return Loans.Predict(new Loans.Row { 年収 = 5 }) == null ? 0 : 1;
    """
    source = RULES.to_code("csharp", name="Loans", package="Example.Lending")
    assert_outcomes(printed("csharp", tmp_path, {"Loans.cs": source, "Driver.cs": caller}))


def test_c_from_cpp(tmp_path):
    caller = """
    #include <stdio.h>
    #include "loans.h"
    int main() {
        loans_row row = loans_empty_row();
        puts(loans_decide(&row).prediction);
        row.input = 150, row.member = "yes", row.opened = {2024, 2, 29};
        puts(loans_decide(&row).rule);
        row.opened.year = 2023;
        return loans_decide(&row).status != LOANS_INVALID_ROW;
    }
    """
    files = {
        "loans.c": RULES.to_code("c", name="loans"),
        "loans.h": RULES.to_code("c", name="loans", header=True),
        "caller.cpp": caller,
    }
    commands = [["cc", "-c", "loans.c"], ["c++", "caller.cpp", "loans.o"], ["./a.out"]]
    assert printed("c", tmp_path, files, commands) == ["不可", "A"]


def test_c_refuses_fast_math(monkeypatch):
    need_toolchain("c")
    monkeypatch.setenv("CFLAGS", "-ffast-math")
    with pytest.raises(rc.UnsupportedError, match="Fast math"):
        run_code(RULES, "c", [])


def test_an_absent_toolchain_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(rc.UnsupportedError, match="Java needs javac and java"):
        require_toolchain("java")


@pytest.mark.slow
def test_threads_share_the_tables(tmp_path):
    caller = """
    import java.util.*;
    import java.util.stream.*;
    final class Driver {
        static double score(int number) {
            Model.Row row = new Model.Row();
            row.x0 = Math.sin(number);
            row.x1 = Math.cos(7 * number);
            return Model.decide(row).scores[0];
        }
        public static void main(String[] arguments) {
            System.setProperty("java.util.concurrent.ForkJoinPool.common.parallelism", "4");
            double[] shared = IntStream.range(0, 200000).parallel()
                .mapToDouble(Driver::score).toArray();
            double[] alone = IntStream.range(0, 200000).mapToDouble(Driver::score).toArray();
            System.out.println(Arrays.equals(shared, alone) && alone[1] != alone[2]);
        }
    }
    """
    source = rc.Rules(random_ensemble([20] * 40, inputs=MIXED[:2])).to_code("java")
    assert printed("java", tmp_path, {"Model.java": source, "Driver.java": caller}) == ["true"]
