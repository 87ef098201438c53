"""Writes three synthetic loan tables, for docs/walkthrough.md. No row describes a real person.

past_loans.csv is to learn from, and held_out.csv to measure on. next_month.csv is a later feed, in
which the source system has renamed a category and begun to give debts per year, not per month.
"""

import numpy as np
import pandas as pd


def loans(rows: int, first_day: str, days: int, seed: int) -> pd.DataFrame:
    draw = np.random.default_rng(seed)
    income = draw.lognormal(8.1, 0.45, rows).round(-1)
    debt = (income * draw.beta(2, 7, rows)).round(-1)
    years = draw.exponential(6, rows).round()
    home = draw.choice(["own", "mortgage", "rent"], rows, p=[0.2, 0.4, 0.4])
    late = draw.poisson(0.35, rows)
    card_use = (100 * draw.beta(1.5, 2.5, rows)).round()
    risk = -4.6 + 2.5 * debt / income + 0.028 * card_use + 0.8 * late
    risk += 0.7 * (years < 2) + 0.6 * (home == "rent") - 0.7 * np.log(income / 3300)
    table = {
        "loan_id": [f"L{seed}-{number:05}" for number in range(rows)],
        "applied": np.datetime64(first_day) + np.sort(draw.integers(days, size=rows)),
        "region": draw.choice(["north", "south", "islands"], rows, p=[0.5, 0.4, 0.1]),
        "income": np.where(draw.random(rows) < 0.03, np.nan, income),
        "debt": debt,
        "years_in_job": years,
        "home": home,
        "late_payments": late,
        "card_use": card_use,
        "status": np.where(draw.random(rows) < 1 / (1 + np.exp(-risk)), "bad", "good"),
    }
    return pd.DataFrame(table)


if __name__ == "__main__":
    feed = loans(1_000, "2025-01-01", 31, seed=3).drop(columns="status")
    tables = {
        "past_loans.csv": loans(12_000, "2022-01-01", 730, seed=1),
        "held_out.csv": loans(4_000, "2024-01-01", 182, seed=2),
        "next_month.csv": feed.replace("rent", "tenant").assign(debt=12 * feed["debt"]),
    }
    for name, table in tables.items():
        table.to_csv(name, index=False, float_format="%g")
