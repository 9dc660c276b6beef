"""Writes inventory.csv: a shop that orders once a week, and loses the sales that it cannot serve."""

from pathlib import Path

from scipy.stats import binom

SHELF, CUSTOMERS, BUYING = 12, 8, 0.4
DELIVERY, UNIT, STORAGE, LOST_SALE = 10, 1, 0.5, 6  # costs

with Path("inventory.csv").open("w") as file:
    print("state,action,next_state,probability,cost", file=file)
    for stock in range(SHELF + 1):
        for order in range(SHELF - stock + 1):  # a larger order does not fit, so it gets no row
            for demand in range(CUSTOMERS + 1):
                left = max(stock + order - demand, 0)
                lost = max(demand - stock - order, 0)
                cost = DELIVERY * (order > 0) + UNIT * order + STORAGE * left + LOST_SALE * lost
                print(stock, order, left, binom.pmf(demand, CUSTOMERS, BUYING), cost, sep=",", file=file)
